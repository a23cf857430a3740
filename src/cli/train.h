// What nn train shares with Darknet's command line.
#pragma once

#include "cli/arguments.h"
#include "train/job.h"

enum { DEFAULT_SEED = 1 };

typedef struct {
    double seconds; // of an iteration, on average
    double hours_left, epochs;
} Pace;

typedef struct {
    JobRequest job;
    // Replaces nn's progress line, unless it is NULL.
    void (*report)(const LogEntry *entry, Pace pace);
    int timeout;       // as a RankJob's
    const char *trace; // the file for a trace of one step, or NULL
} TrainRequest;

// Takes --device, --set and --batch from the arguments. A signal makes it save, and then fail.
bool train_network(const Arguments *arguments, TrainRequest request, Error *error);
