// Ranks that are threads of one process read each other's memory.
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "ranks/ranks.h"

typedef struct {
    pthread_barrier_t barrier;
    const void **parts; // by rank, during a collective
} Group;

static Group *offer(Ranks *ranks, const void *part) {
    Group *group = ranks->group;
    group->parts[ranks->index] = part;
    pthread_barrier_wait(&group->barrier);
    return group;
}

static void gather(Ranks *ranks, const void *own, const size_t *sizes, void *all) {
    Group *group = offer(ranks, own);
    char *next = all;
    for (int i = 0; i < ranks->count; next += sizes[i++])
        if (sizes[i])
            memcpy(next, group->parts[i], sizes[i]);
    pthread_barrier_wait(&group->barrier);
}

// Each rank adds up its share of the values, for all.
static void sum(Ranks *ranks, float *values, size_t count) {
    Group *group = offer(ranks, values);
    Share share = rank_share(ranks, (int)count);
    float *total = (float *)group->parts[0] + share.first;
    for (int i = 1; i < ranks->count; i++)
        for (int j = 0; j < share.count; j++)
            total[j] += ((const float *)group->parts[i])[share.first + j];
    for (int i = 1; i < ranks->count; i++)
        memcpy((float *)group->parts[i] + share.first, total, sizeof *total * share.count);
    pthread_barrier_wait(&group->barrier);
}

static void leave(Ranks *ranks) {
    Group *group = ranks->group;
    if (pthread_barrier_wait(&group->barrier) == 0) // true for all threads but one
        return;
    pthread_barrier_destroy(&group->barrier);
    free(group->parts);
    free(group);
}

void ranks_join_threads(Ranks *ranks, int count) {
    static const Transport transport = {gather, sum, leave};
    Group *group = NEW(Group);
    group->parts = NEW_ARRAY(const void *, count);
    pthread_barrier_init(&group->barrier, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        ranks[i] = (Ranks){i, count, i, count, &transport, .group = group};
}
