#include "formats/names.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum { MAX_NAMES_BYTES = 16 << 20, MAX_NAMES = 1 << 20 };

static void keep_first(Names *names, int count) {
    while (names->count > count)
        free(names->items[--names->count]);
}

bool names_read(Names *names, const char *path, Error *error) {
    *names = (Names){0};
    TextFile text;
    if (!text_open(&text, path, MAX_NAMES_BYTES, error))
        return false;
    bool ok = true;
    for (char *line; ok && (line = text_next_line(&text));) {
        const char *name = trim_blanks(line);
        if (!*name)
            continue;
        ok = text.line_number <= MAX_NAMES ||
             FAIL(error, "%s: it is over the limit of %d names", path, MAX_NAMES);
        while (ok && names->count < text.line_number - 1)
            APPEND(names->items, names->count, must_format("%d", names->count));
        APPEND(names->items, names->count, must_strdup(name));
    }
    text_close(&text);
    if (!ok)
        names_free(names);
    return ok;
}

bool names_write(const Names *names, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    for (int i = 0; i < names->count; i++)
        fprintf(file.stream, "%s\n", names->items[i]);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

Names names_numbered(int count) {
    Names names = {0};
    while (names.count < count)
        APPEND(names.items, names.count, must_format("%d", names.count));
    return names;
}

Names names_copy(const Names *names) {
    Names copy = {NEW_ARRAY(char *, names->count), names->count};
    for (int i = 0; i < names->count; i++)
        copy.items[i] = must_strdup(names->items[i]);
    return copy;
}

void names_free(Names *names) {
    keep_first(names, 0);
    free(names->items);
    *names = (Names){0};
}

bool names_fit(Names *names, const char *path, int classes, const char *cfg_path, Error *error) {
    if (names->count < classes)
        return FAIL(error, "%s has %d names, but %s has %d classes; write one name a line for each",
                    path, names->count, cfg_path, classes);
    if (names->count > classes)
        warning("%s has %d names, but %s has %d classes; check that they belong together", path,
                names->count, cfg_path, classes);
    keep_first(names, classes);
    return true;
}

bool name_is_hidden(const char *name) {
    return strncmp(name, "dont_show", strlen("dont_show")) == 0;
}
