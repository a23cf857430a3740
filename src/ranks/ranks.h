// The processes or threads that train together. Every rank must call the collectives
// in the same order. A collective cannot fail: if MPI does, it ends the job with its own message.
// Everywhere, NULL stands for a rank that is alone.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct Ranks Ranks;

typedef struct {
    // `sizes` has the bytes of each rank's part, and `all` gets the parts in order.
    void (*gather)(Ranks *ranks, const void *own, const size_t *sizes, void *all);
    void (*sum)(Ranks *ranks, float *values, size_t count);
    void (*leave)(Ranks *ranks);
} Transport;

// One rank's handle on the group.
struct Ranks {
    int index, count;
    int local_index, local_count; // on its machine
    const Transport *transport;
    void *group; // the transport's own

    // Set by a device that does its own all-reduce, as with NCCL.
    void *communicator;
    void (*disconnect)(void *communicator);
    bool device_may_wait; // for other ranks, at any time

    _Atomic double waiting_since; // on clock_seconds; 0 while it does not wait
};

// How many processes mpirun or srun has started. It is 1 if neither has.
int launched_processes(void);
// Joins those processes. A process may do so once.
bool ranks_join_processes(Ranks *ranks, Error *error);
// Fills in a rank for each of `count` threads.
void ranks_join_threads(Ranks *ranks, int count);
// The last collective. A rank that has failed ends its process instead.
void ranks_leave(Ranks *ranks);

static inline int rank_index(const Ranks *ranks) {
    return ranks ? ranks->index : 0;
}

static inline int rank_count(const Ranks *ranks) {
    return ranks ? ranks->count : 1;
}

// The rank's contiguous part of `total` items, in the order of the ranks.
typedef struct {
    int first, count;
} Share;
Share rank_share(const Ranks *ranks, int total);

// Each of these is a collective, and gives every rank the same result.

void ranks_barrier(Ranks *ranks);
bool ranks_any(Ranks *ranks, bool condition);
double ranks_total(Ranks *ranks, double value);
// Replaces the values with their sums over the ranks.
void ranks_sum(Ranks *ranks, float *values, size_t count);
// Each rank's `bytes`, one after another, to be freed. All ranks give the same number.
void *ranks_gather(Ranks *ranks, const void *own, size_t bytes);
// The same for lists of any length. `count` becomes the length of the result.
void *ranks_concatenate(Ranks *ranks, const void *items, size_t item_bytes, size_t *count);
