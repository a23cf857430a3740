// Spreads a job over threads. A step lasts microseconds, and OpenMP would stall each one until
// every thread had been given a core. Here the caller works too, takes over the items of a thread
// that does not come, and waits only for items that have been started.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_TEAM = 256 };

// Items are independent. Each thread starts on a run of neighbours, the same from job to job, so
// that it mostly reads what it wrote itself.
typedef struct {
    void (*run)(const void *context, int item, float *scratch);
    int items;
} Job;

typedef struct {
    int threads;
    float *scratch;        // for all threads
    size_t scratch_floats; // for each
    // Between calls of code that uses OpenMP, its threads keep the cores, so they do the work.
    bool borrows_openmp;
} Team;

// Returns when the job is done. Subnormal numbers count as zero meanwhile.
void team_run(const Team *team, Job job, const void *context);
