#include "cli/classes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

// Several classes may have one name.
static bool show_named(const Names *names, const char *word, bool *shown) {
    bool found = false;
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->items[i], word) == 0)
            found = shown[i] = true;
    return found;
}

static bool refuse_class(const Names *names, const char *word, Error *error) {
    const char **candidates = NEW_ARRAY(const char *, names->count + 1);
    for (int i = 0; i < names->count; i++)
        candidates[i] = names->items[i];
    const char *nearest = nearest_word(word, candidates);
    free(candidates);
    error_set(error, ERROR_USAGE, "no class is called \"%s\"; ", word);
    if (nearest)
        error_append(error, "did you mean %s?", nearest);
    else
        error_append(error, "write a name, or a number from 0 to %d", names->count - 1);
    return false;
}

static bool show_class(const Names *names, const char *word, bool *shown, Error *error) {
    if (show_named(names, word, shown))
        return true;
    char *end;
    long number = strtol(word, &end, 10);
    if (end == word || *end || number < 0 || number >= names->count)
        return refuse_class(names, word, error);
    shown[number] = true;
    return true;
}

static bool show_classes(const Names *names, const char *list, bool *shown, Error *error) {
    if (show_named(names, list, shown)) // a name may hold a comma
        return true;
    char *copy = must_strdup(list);
    bool ok = true;
    for (char *rest = copy; ok && rest;)
        ok = show_class(names, trim_blanks(strsep(&rest, ",")), shown, error);
    free(copy);
    return ok;
}

bool *choose_classes(const Names *names, TextList chosen, Error *error) {
    bool *shown = NEW_ARRAY(bool, names->count);
    for (int i = 0; chosen.count == 0 && i < names->count; i++)
        shown[i] = !name_is_hidden(names->items[i]);
    for (int i = 0; i < chosen.count; i++) {
        if (!show_classes(names, chosen.items[i], shown, error)) {
            error_prepend(error, "--classes: ");
            free(shown);
            return NULL;
        }
    }
    return shown;
}

static bool rename_class(Names *names, const Names *old, const char *rename, Error *error) {
    char *copy = must_strdup(rename), *equals = strrchr(copy, '=');
    const char *name = equals ? trim_blanks(equals + 1) : "";
    bool *chosen = NEW_ARRAY(bool, old->count);
    if (equals)
        *equals = '\0';
    bool ok = *name && !strpbrk(name, "\r\n")
                  ? show_classes(old, copy, chosen, error)
                  : FAIL_AS(error, ERROR_USAGE, "write OLD=NEW, such as car,bus=vehicle");
    for (int i = 0; ok && i < old->count; i++) {
        if (chosen[i]) {
            free(names->items[i]);
            names->items[i] = must_strdup(name);
        }
    }
    if (!ok)
        error_prepend(error, "--rename %s: ", rename);
    free(chosen);
    free(copy);
    return ok;
}

bool rename_classes(Names *names, TextList renames, Error *error) {
    Names old = names_copy(names);
    bool ok = true;
    for (int i = 0; ok && i < renames.count; i++)
        ok = rename_class(names, &old, renames.items[i], error);
    names_free(&old);
    return ok;
}
