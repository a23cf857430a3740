// The hooks through which all reads and writes reach the write guard in output/guard.h. file_read
// and atomic_file_open call them; code that opens a file in another way calls them itself. They do
// nothing until a guard is set, as in the library.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    bool (*note_input)(const char *path, Error *error);
    void (*forget_input)(const char *path);
    bool (*is_input)(const char *path);
    // `replacement` is the file that is to take the place of `path`, or NULL if there is none yet.
    bool (*may_replace)(const char *path, const char *replacement, Error *error);
} FileGuard;

// Before any other thread starts. NULL removes it.
void set_file_guard(const FileGuard *guard);

// The run reads this file, now or later, so no output may replace it.
void note_input(const char *path);
// The same, but it fails if the command line also names the file as an output.
bool check_input(const char *path, Error *error);
// The file is nn's own, and was read in order to be rewritten, as a checkpoint is.
void forget_input(const char *path);
// Fails for an input, and for a file that another run holds. `replacement` may be NULL.
bool check_replacement(const char *path, const char *replacement, Error *error);

// As fopen with "r" or "a". It waits for the other end of a pipe only if the command line names the
// pipe, so that one which lies among the user's files cannot hang the run.
FILE *open_to_read(const char *path, Error *error);
FILE *open_to_append(const char *path, Error *error);

// Opens a file that grows during the run, to be read and appended to, and creates it if need be. No
// other run can write it until it is closed. A pipe or a device is only opened.
FILE *open_locked(const char *path, Error *error);
// Whether a run holds the file through open_locked.
bool is_locked(const char *path);

#define HELD_BY_ANOTHER_RUN "another run is writing it; wait for that one, or write to another file"
