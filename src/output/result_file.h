// A file of results that grows by whole frames, and that a later run can take up again.
#pragma once

#include "output/image_ids.h"
#include "output/results.h"

typedef struct {
    const ResultFormat *format;
    const char *path; // NULL for standard output
    FILE *stream;     // NULL until it is opened
    FILE *locked;     // the file, from when it is resumed or opened
    bool has_lines, escapes;
    ImageIds image_ids;

    // What an earlier run left.
    void *inputs;              // a search tree
    struct EarlierInput *last; // it may be incomplete
    char *first_line;          // of the last input
    long whole_bytes;          // without the footer, or a line that was cut short
    int earlier_failures;
} ResultFile;

// Reads what the file holds, if it exists, so that it is continued and not replaced.
bool result_file_resume(ResultFile *file, Error *error);
// Whether the earlier run has all of this input, asked once each time that it is listed. That run's
// last input is to be done again, and the lines that the file has are then left out.
bool result_file_has(const ResultFile *file, const char *input);
// Has the input done again in the same way, before result_file_has is asked. One that failed stays.
void result_file_redo(const ResultFile *file, const char *input);

bool result_file_open(ResultFile *file, Error *error);
// `lines` are what the format printed for one frame of `input`.
void result_file_add(ResultFile *file, const char *input, const char *lines);
bool result_file_flush(ResultFile *file, Error *error);
// Writes the footer if it was opened, and frees it either way.
bool result_file_close(ResultFile *file, Error *error);
