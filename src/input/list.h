// A list of paths, one to a line, and the meaning of a path that is written in a file.
#pragma once

#include "base/text.h"

enum { MAX_LIST_BYTES = 256 << 20 };

typedef struct {
    char *path;
    int line;
} ListEntry;

typedef struct {
    ListEntry *entries;
    int count;
} List;

// Skips blank lines, and lines that start with # unless they name a file.
bool list_read(List *list, const char *path, Error *error);
void list_free(List *list);
// The same, a path at a time, to be freed. NULL at the end.
char *list_next_path(TextFile *text, const char *list);

// Without the quotes and empty cells that spreadsheets add, and with slashes for backslashes.
char *tidy_path(const char *written);
// The file that `written` means in the file `container`: the path as it stands, else tidied, else
// taken from the container's folder. If none exists it is the tidied one. Free it.
char *find_written_path(const char *written, const char *container);
