// A file of results that grows by whole frames, and that a later run can take up again.
#pragma once

#include "output/results.h"

typedef struct {
    const ResultFormat *format;
    const char *path; // NULL for standard output
    FILE *stream;
    bool has_lines;

    // What an earlier run left.
    void *inputs;              // a search tree
    struct EarlierInput *last; // it may be incomplete
    long whole_bytes;          // without the footer, or a line that was cut short
    int earlier_failures;
} ResultFile;

// Reads what the file holds, if it exists, so that it is continued and not replaced.
bool result_file_resume(ResultFile *file, Error *error);
// Whether the earlier run has all of this input. Its last one is to be done again, and the lines
// that it has are then left out.
bool result_file_has(const ResultFile *file, const char *input);

bool result_file_open(ResultFile *file, Error *error);
// `lines` are what the format printed for one frame of `input`.
void result_file_add(ResultFile *file, const char *input, const char *lines);
bool result_file_flush(ResultFile *file, Error *error);
// Writes the footer if it was opened, and frees it either way.
bool result_file_close(ResultFile *file, Error *error);
