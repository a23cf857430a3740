// Libraries that nn can start without are loaded on first use.
#pragma once

#include "base/error.h"

#define QUOTED(text) #text
#define NUMBER_TEXT(number) QUOTED(number)

typedef struct {
    const char *name;
    void *slot; // the pointer that gets its address
} Symbol;

// The library is never unloaded.
bool load_library(const char *file, const Symbol *symbols, int count, Error *error);
// The same, for one whose plugins look for its symbols in the process, as Open MPI's components do.
bool load_library_with_plugins(const char *file, const Symbol *symbols, int count, Error *error);
