// The "key=value" options of nn_open.
#pragma once

#include "core/lists.h"
#include "runtime/program.h"

typedef struct {
    const char *device, *names;
    TextList overrides; // its array is the caller's to free, also after a failure
    ProgramOptions program;
    int threads, letterbox;
} OpenOptions;

// `words` is NULL or ends with NULL, and must outlive the options' strings.
bool open_options_parse(OpenOptions *options, const char *const *words, Error *error);
