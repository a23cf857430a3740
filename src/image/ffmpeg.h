// Running the ffmpeg program. Nothing goes through a shell. Safe from any thread.
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    pid_t process;
    int log; // what it writes to standard error
} Ffmpeg;

// The descriptors that become its 0, 1 and 3, or -1.
typedef struct {
    int input, output, extra;
} FfmpegStreams;

// `arguments` ends with NULL.
bool ffmpeg_start(Ffmpeg *ffmpeg, const char *const *arguments, FfmpegStreams streams,
                  Error *error);
// Waits for its end. It has failed if it reported any error, whatever its exit status.
bool ffmpeg_finish(Ffmpeg *ffmpeg, Error *error);
// Does nothing if it has finished.
void ffmpeg_kill(Ffmpeg *ffmpeg);
