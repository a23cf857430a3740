// Runs a command on each of its ranks.
#pragma once

#include "cli/arguments.h"
#include "train/launch.h"

typedef struct {
    // The arguments name the rank's own device and its share of the threads. `ranks` is NULL if it
    // is alone.
    bool (*run)(const Arguments *arguments, Ranks *ranks, const void *context, Error *error);
    const void *context;
    int timeout; // seconds that a rank waits for the others; 0 for the default
} RankJob;

// Only rank 0 shows notes and warnings. If one of several ranks fails or waits too long, this
// prints why and ends the process, since the others may be waiting for it.
bool run_on_ranks(const Arguments *arguments, RankJob job, Error *error);
