// Runs a job on each of its ranks: the processes of mpirun or srun, or else a thread for each
// listed device.
#pragma once

#include "ranks/ranks.h"

enum { DEFAULT_RANK_TIMEOUT = 300 };

// What one rank has to work with.
typedef struct {
    Ranks *ranks; // NULL if it is alone
    const char *device;
    int threads;
} RankResources;

typedef struct {
    const char *devices; // as --device takes them
    int threads;         // for all ranks of this process
    int timeout;         // seconds that a rank waits for the others; 0 for the default
    bool (*run)(const RankResources *resources, const void *context, Error *error);
    const void *context;
    // Called on each rank's thread as soon as its index is known.
    void (*on_start)(int rank);
    // Called when one of several ranks fails. It must end the process, since the others may be
    // waiting for that rank.
    void (*on_failure)(const Error *error);
} Launch;

// A rank that waits past the timeout calls fatal.
bool launch_ranks(Launch launch, Error *error);
