// A thread pool for background jobs, such as decoding. Jobs run in any order and are collected in
// the order of submission. One thread submits and collects.
#pragma once

#include <stddef.h>

#include "base/error.h"

// Returns the bytes that the finished job holds until it is collected.
typedef size_t (*PoolWork)(void *job);

typedef struct Pool Pool;

// It holds at most `depth` jobs, and starts none while finished ones hold more than 512 MiB.
// Threads start as jobs need them. Where none can, pool_collect does the work.
Pool *pool_create(int threads, int depth, PoolWork work);
// Waits for the jobs that have started. Each job that was not collected goes to `discard`, which
// may be NULL.
void pool_free(Pool *pool, void (*discard)(void *job));

bool pool_is_full(const Pool *pool);
// The pool must not be full.
void pool_submit(Pool *pool, void *job);
// Whether the oldest job is finished.
bool pool_is_ready(Pool *pool);
// Waits for the oldest job. NULL if there is none.
void *pool_collect(Pool *pool);
