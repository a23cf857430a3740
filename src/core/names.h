// Class names: line n of the file, from 0, names class n.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    char **items;
    int count;
} Names;

// Blanks around a name and blank lines at the end are dropped. A class whose line is blank is named
// by its number.
bool names_read(Names *names, const char *path, Error *error);
void names_print(const Names *names, FILE *stream);
bool names_write(const Names *names, const char *path, Error *error);
// "0", "1" and so on.
Names names_numbered(int count);
Names names_copy(const Names *names);
void names_free(Names *names);

// Fewer names than classes is an error. More is a warning, and the rest are dropped.
bool names_fit(Names *names, const char *path, int classes, const char *cfg_path, Error *error);
// Darknet's way to leave a class out of the results.
bool name_is_hidden(const char *name);
