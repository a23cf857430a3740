#include "input/list.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

char *tidy_path(const char *written) {
    size_t length = strlen(written);
    while (length > 0 && strchr(",;\t ", written[length - 1]))
        length--;
    bool quoted = length >= 2 && strchr("\"'", written[0]) && written[length - 1] == written[0];
    char *path = must_calloc(length + 1, 1), *to = path;
    for (size_t i = quoted; i < length - quoted; i++) {
        *to++ = (char)(written[i] == '\\' ? '/' : written[i]);
        i += quoted && written[i] == '"' && written[i + 1] == '"';
    }
    return path;
}

char *find_written_path(const char *written, const char *container) {
    if (path_exists(written))
        return must_strdup(written);
    char *tidied = tidy_path(written);
    const char *slash = strrchr(container, '/');
    if (!slash || tidied[0] == '/' || tidied[0] == '\0' || path_exists(tidied))
        return tidied;
    char *beside = must_format("%.*s/%s", (int)(slash - container), container, tidied);
    bool found = path_exists(beside);
    free(found ? tidied : beside);
    return found ? beside : tidied;
}

char *list_next_path(TextFile *text, const char *list) {
    for (char *line; (line = text_next_line(text));) {
        line = trim_blanks(line);
        bool is_empty_row = line[strspn(line, ",;\t\" ")] == '\0';
        if (!is_empty_row && (line[0] != '#' || path_exists(line)))
            return find_written_path(line, list);
    }
    return NULL;
}

bool list_read(List *list, const char *path, Error *error) {
    *list = (List){0};
    TextFile text;
    if (!text_open(&text, path, MAX_LIST_BYTES, error))
        return false;
    for (char *entry; (entry = list_next_path(&text, path));)
        APPEND(list->entries, list->count, (ListEntry){entry, text.line_number});
    text_close(&text);
    return true;
}

void list_free(List *list) {
    for (int i = 0; i < list->count; i++)
        free(list->entries[i].path);
    free(list->entries);
    *list = (List){0};
}
