#include "data/class_match.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

enum { SHOWN_NAMES = 6 };

typedef struct {
    char *key;
    int class_id;
} Entry;

static char *loose_key(const char *name) {
    static const char *const synonyms[][2] = {{"aeroplane", "airplane"},
                                              {"motorbike", "motorcycle"},
                                              {"sofa", "couch"},
                                              {"tvmonitor", "tv"}};
    char *key = must_strdup(name), *to = key;
    for (; *name; name++)
        if (!strchr(" _-/", *name))
            *to++ = (char)tolower((unsigned char)*name);
    *to = '\0';
    for (int i = 0; i < COUNT_OF(synonyms); i++) {
        if (strcmp(key, synonyms[i][0]) == 0) {
            free(key);
            return must_strdup(synonyms[i][1]);
        }
    }
    return key;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->key, ((const Entry *)b)->key);
}

static void match_by(char *(*key_of)(const char *), const Names *from, const Names *to,
                     int *matches) {
    bool *is_taken = NEW_ARRAY(bool, to->count);
    for (int i = 0; i < from->count; i++)
        if (matches[i] != NO_MATCH)
            is_taken[matches[i]] = true;
    Entry *entries = NEW_ARRAY(Entry, to->count);
    size_t count = 0;
    for (int i = 0; i < to->count; i++)
        if (!is_taken[i])
            entries[count++] = (Entry){key_of(to->items[i]), i};
    qsort(entries, count, sizeof *entries, compare_keys);
    for (int i = 0; i < from->count; i++) {
        Entry wanted = {key_of(from->items[i]), i};
        const Entry *found = bsearch(&wanted, entries, count, sizeof wanted, compare_keys);
        if (found && matches[i] == NO_MATCH)
            matches[i] = found->class_id;
        free(wanted.key);
    }
    while (count > 0)
        free(entries[--count].key);
    free(entries);
    free(is_taken);
}

int *match_classes(const Names *from, const Names *to) {
    int *matches = NEW_ARRAY(int, from->count);
    // A name that stands twice is told apart by its place.
    for (int i = 0; i < from->count; i++)
        matches[i] = i < to->count && strcmp(from->items[i], to->items[i]) == 0 ? i : NO_MATCH;
    match_by(must_strdup, from, to, matches);
    match_by(loose_key, from, to, matches);
    return matches;
}

bool names_are_numbers(const Names *names) {
    for (int i = 0; i < names->count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        if (strcmp(names->items[i], number) != 0)
            return false;
    }
    return true;
}

void pair_other_classes(int *matches, const Names *from, const Names *to, const char *place) {
    bool are_numbers = names_are_numbers(from) || names_are_numbers(to);
    bool *is_taken = NEW_ARRAY(bool, to->count);
    for (int i = 0; i < from->count; i++) {
        matches[i] = are_numbers ? i : matches[i];
        if (matches[i] != NO_MATCH)
            is_taken[matches[i]] = true;
    }
    Error pairs = {0};
    int count = 0;
    for (int i = 0, next = 0; i < from->count; i++) {
        if (matches[i] != NO_MATCH)
            continue;
        while (is_taken[next])
            next++;
        matches[i] = next++;
        if (count++ < SHOWN_NAMES)
            error_append(&pairs, "%s\"%.60s\" as \"%.60s\"", count > 1 ? ", " : "", from->items[i],
                         to->items[matches[i]]);
    }
    if (count > 0)
        warning("%s: %d of the classes have no match by name, and are paired by their order: %s%s; "
                "if that is wrong, give them the same names",
                place, count, pairs.message, count > SHOWN_NAMES ? " and so on" : "");
    free(is_taken);
}

void append_names(Error *message, const Names *names, const bool *chosen) {
    int count = 0;
    for (int i = 0; i < names->count; i++)
        if ((!chosen || chosen[i]) && count++ < SHOWN_NAMES)
            error_append(message, "%s%.60s", count > 1 ? ", " : "", names->items[i]);
    if (count > SHOWN_NAMES)
        error_append(message, " and %d more", count - SHOWN_NAMES);
}
