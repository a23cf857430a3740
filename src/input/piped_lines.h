// Standard input, a line at a time, without waiting for more than has been sent.
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct {
    char *buffer;
    size_t start, end; // of the bytes that have not been given out
    bool began, ended;
} PipedLines;

typedef enum { PIPED_LINE, PIPED_VIDEO, PIPED_NOT_YET, PIPED_END, PIPED_FAILED } Piped;

// The line lasts until the next call. With PIPED_VIDEO no byte has been taken from the stream.
Piped piped_lines_next(PipedLines *lines, bool may_wait, char **line, Error *error);
void piped_lines_free(PipedLines *lines);
