#include "base/pool.h"

#include <pthread.h>

#include "base/alloc.h"

enum { MAX_HELD_BYTES = 512 << 20 };

typedef struct {
    void *job;
    size_t bytes;
    bool finished;
} Entry;

struct Pool {
    PoolWork work;
    Entry *ring;
    int depth;
    pthread_t *threads;
    int thread_count, most_threads;

    pthread_mutex_t lock;
    pthread_cond_t may_start, oldest_finished;
    long collected, started, submitted;
    size_t held_bytes;
    bool stopping;
};

static Entry *entry_at(const Pool *pool, long number) {
    return &pool->ring[number % pool->depth];
}

// With the lock held.
static void run_next(Pool *pool) {
    long number = pool->started++;
    Entry *entry = entry_at(pool, number);
    pthread_mutex_unlock(&pool->lock);
    size_t bytes = pool->work(entry->job);
    pthread_mutex_lock(&pool->lock);
    entry->bytes = bytes;
    entry->finished = true;
    pool->held_bytes += bytes;
    if (number == pool->collected)
        pthread_cond_signal(&pool->oldest_finished);
}

static void *serve(void *argument) {
    Pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->started < pool->submitted && pool->held_bytes <= MAX_HELD_BYTES)
            run_next(pool);
        else
            pthread_cond_wait(&pool->may_start, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

Pool *pool_create(int threads, int depth, PoolWork work) {
    Pool *pool = NEW(Pool);
    *pool = (Pool){.work = work,
                   .ring = NEW_ARRAY(Entry, depth),
                   .depth = depth,
                   .threads = NEW_ARRAY(pthread_t, threads),
                   .most_threads = threads,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .may_start = PTHREAD_COND_INITIALIZER,
                   .oldest_finished = PTHREAD_COND_INITIALIZER};
    return pool;
}

void pool_free(Pool *pool, void (*discard)(void *job)) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->may_start);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    for (long number = pool->collected; discard && number < pool->submitted; number++)
        discard(entry_at(pool, number)->job);
    free(pool->threads);
    free(pool->ring);
    free(pool);
}

bool pool_is_full(const Pool *pool) {
    return pool->submitted - pool->collected == pool->depth;
}

void pool_submit(Pool *pool, void *job) {
    pthread_mutex_lock(&pool->lock);
    *entry_at(pool, pool->submitted++) = (Entry){.job = job};
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->may_start);
    if (pool->thread_count < pool->most_threads &&
        pool->thread_count < pool->submitted - pool->collected &&
        pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool) == 0)
        pool->thread_count++;
}

bool pool_is_ready(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool ready = pool->collected < pool->submitted && entry_at(pool, pool->collected)->finished;
    pthread_mutex_unlock(&pool->lock);
    return ready;
}

void *pool_collect(Pool *pool) {
    if (pool->collected == pool->submitted)
        return NULL;
    pthread_mutex_lock(&pool->lock);
    Entry *entry = entry_at(pool, pool->collected);
    if (pool->thread_count == 0)
        run_next(pool);
    while (!entry->finished)
        pthread_cond_wait(&pool->oldest_finished, &pool->lock);
    if (pool->held_bytes > MAX_HELD_BYTES)
        pthread_cond_broadcast(&pool->may_start);
    pool->held_bytes -= entry->bytes;
    pool->collected++;
    pthread_mutex_unlock(&pool->lock);
    return entry->job;
}
