#include "core/names.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum { MAX_NAMES_BYTES = 16 << 20, MAX_NAMES = 1 << 20 };

static void keep_first(Names *names, int count) {
    while (names->count > count)
        free(names->items[--names->count]);
}

// Spreadsheets put quotes round a cell that has a comma or a quote, and double its own.
static char *unquoted(const char *name) {
    size_t length = strlen(name);
    if (name[0] != '"' || name[length - 1] != '"' ||
        (!strchr(name, ',') && !strstr(name + 1, "\"\"")))
        return must_strdup(name);
    char *text = must_calloc(length, 1), *to = text;
    for (size_t i = 1; i < length - 1; i++) {
        if (name[i] == '"' && (++i == length - 1 || name[i] != '"')) {
            free(text);
            return must_strdup(name);
        }
        *to++ = name[i];
    }
    return text;
}

// A blank line before a name is a class, known by its number.
bool names_read(Names *names, const char *path, Error *error) {
    *names = (Names){0};
    TextFile text;
    if (!text_open(&text, path, MAX_NAMES_BYTES, error))
        return false;
    bool ok = true;
    int blank_line = 0, foreign_line = 0; // the first of each
    for (char *line; ok && (line = text_next_line(&text));) {
        const char *name = trim_blanks(line);
        if (!*name)
            continue;
        ok = text.line_number <= MAX_NAMES ||
             FAIL(error, "%s: it is over the limit of %d names", path, MAX_NAMES);
        if (!blank_line && names->count < text.line_number - 1)
            blank_line = names->count + 1;
        if (!foreign_line && !is_utf8(name))
            foreign_line = text.line_number;
        while (ok && names->count < text.line_number - 1)
            APPEND(names->items, names->count, must_format("%d", names->count));
        APPEND(names->items, names->count, unquoted(name));
    }
    text_close(&text);
    if (ok && blank_line)
        warning("%s:%d: a blank line counts as a class, as in Darknet; remove it unless it is one",
                path, blank_line);
    if (ok && foreign_line)
        warning("%s:%d: the name is not UTF-8, and will look wrong; save the file as UTF-8", path,
                foreign_line);
    if (!ok)
        names_free(names);
    return ok;
}

void names_print(const Names *names, FILE *stream) {
    for (int i = 0; i < names->count; i++)
        fprintf(stream, "%s\n", names->items[i]);
}

bool names_write(const Names *names, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    names_print(names, file.stream);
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
