// A file, a pipe or standard input for FFmpeg to read, whose waits can be interrupted.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef struct {
    struct AVIOContext *io;
    int descriptor;
    bool is_file; // and so can seek
    const atomic_bool *cancel;
} ByteSource;

// FFmpeg must be loaded, and `cancel` must not be NULL. The source must not move, and is to be
// closed also after a failure.
bool byte_source_open(ByteSource *source, const char *path, const atomic_bool *cancel,
                      Error *error);
// Also for one that is all zeros.
void byte_source_close(ByteSource *source);
