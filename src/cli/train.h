// What nn train shares with Darknet's command line.
#pragma once

#include "cli/arguments.h"
#include "train/session.h"

enum { DEFAULT_SEED = 1 };

typedef struct {
    const char *data, *cfg;
    SessionOptions options; // a NULL folder stands for the DATA file's backup=
    // Replaces nn's progress line, unless it is NULL. `seconds` is an iteration's mean so far.
    void (*report)(const Network *network, const JournalEntry *entry, double seconds);
} TrainRequest;

// Takes --device, --set and --batch from the arguments. A signal makes it save, and then fail.
bool train_network(const Arguments *arguments, TrainRequest request, Error *error);
