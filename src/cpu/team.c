#include "cpu/team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/numbers.h"

#ifdef __x86_64__
#include <pmmintrin.h>

static void relax(void) {
    _mm_pause();
}

// Some processors take a hundred times longer over subnormals, which trained weights do give.
static unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return mode;
}

static void restore_subnormals(unsigned mode) {
    _mm_setcsr(mode);
}
#else
#define relax() ((void)0)
#define flush_subnormals() 0U
#define restore_subnormals(mode) ((void)(mode))
#endif

// A thread with nothing to do spins, then offers its core to others, then sleeps.
enum { SPINS = 200, YIELDS = 1000 };

typedef struct {
    // The items left: the first in the high half, the end in the low. A claim needs nothing else,
    // so a thread that was away for any number of jobs makes no wrong one.
    _Alignas(128) _Atomic uint64_t share;
    atomic_bool asleep;
    sem_t alarm;
} Member;

// The job's fields may be read only while holding a claimed item.
static struct {
    pthread_mutex_t caller;
    int helpers; // members from 1 on that have a thread
    Team team;
    Job job;
    const void *context;
    _Alignas(128) atomic_int unfinished;
    Member members[MAX_TEAM];
} pool = {.caller = PTHREAD_MUTEX_INITIALIZER};

static bool has_items(uint64_t share) {
    return share >> 32 < (share & UINT32_MAX);
}

// Returns -1 if there is none. Others take from the end, away from where the owner works.
static int claim_item(Member *member, bool is_owner) {
    uint64_t share = atomic_load(&member->share);
    while (has_items(share))
        if (atomic_compare_exchange_weak(&member->share, &share,
                                         is_owner ? share + (1ULL << 32) : share - 1))
            return is_owner ? (int)(share >> 32) : (int)(share & UINT32_MAX) - 1;
    return -1;
}

static float *scratch_of(const Team *team, int thread) {
    return team->scratch ? team->scratch + thread * team->scratch_floats : NULL;
}

static int work_through(int owner, int self) {
    int done = 0;
    for (int item; (item = claim_item(&pool.members[owner], owner == self)) >= 0; done++)
        pool.job.run(pool.context, item, scratch_of(&pool.team, self));
    return done;
}

static void take_part(int self) {
    int done = work_through(self, self);
    if (done == 0 && self != 0)
        return;
    for (int i = 1, threads = pool.team.threads; i < threads; i++)
        done += work_through((self + i) % threads, self);
    atomic_fetch_sub(&pool.unfinished, done);
}

static void wait_a_little(int attempt) {
    if (attempt < SPINS)
        relax();
    else
        sched_yield();
}

static void await_items(Member *member) {
    for (int attempt = 0; attempt < SPINS + YIELDS; attempt++) {
        if (has_items(atomic_load(&member->share)))
            return;
        wait_a_little(attempt);
    }
    atomic_store(&member->asleep, true);
    if (!has_items(atomic_load(&member->share)) || !atomic_exchange(&member->asleep, false))
        sem_wait(&member->alarm);
}

static void *help(void *argument) {
    Member *member = argument;
    (void)flush_subnormals();
    for (;;) {
        await_items(member);
        take_part((int)(member - pool.members));
    }
    return NULL;
}

// Helpers last as long as the process, and leave signals to its other threads. If one cannot be
// started, the others take its items.
static void start_helpers(int count) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (pool.helpers < count) {
        Member *member = &pool.members[++pool.helpers];
        pthread_t thread;
        if (sem_init(&member->alarm, 0, 0) == 0 && pthread_create(&thread, NULL, help, member) == 0)
            pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static int first_item(Job job, int thread, int threads) {
    return (int)((int64_t)job.items * thread / threads);
}

static void run_on_pool(const Team *team, Job job, const void *context) {
    pthread_mutex_lock(&pool.caller);
    if (pool.helpers < team->threads - 1)
        start_helpers(team->threads - 1);
    pool.team = *team;
    pool.job = job;
    pool.context = context;
    atomic_store(&pool.unfinished, job.items);
    for (int i = 0; i < team->threads; i++) {
        Member *member = &pool.members[i];
        atomic_store(&member->share, (uint64_t)first_item(job, i, team->threads) << 32 |
                                         (uint64_t)first_item(job, i + 1, team->threads));
        if (atomic_exchange(&member->asleep, false))
            sem_post(&member->alarm);
    }
    unsigned mode = flush_subnormals();
    take_part(0);
    restore_subnormals(mode);
    for (int attempt = 0; atomic_load(&pool.unfinished); attempt += attempt < SPINS)
        wait_a_little(attempt);
    pthread_mutex_unlock(&pool.caller);
}

static void run_share(const Team *team, Job job, const void *context, int thread, int threads) {
    unsigned mode = flush_subnormals();
    int end = first_item(job, thread + 1, threads);
    for (int item = first_item(job, thread, threads); item < end; item++)
        job.run(context, item, scratch_of(team, thread));
    restore_subnormals(mode);
}

void team_run(const Team *team, Job job, const void *context) {
    Team needed = *team;
    needed.threads = min_int(team->threads, job.items);
    if (needed.threads <= 1) {
        run_share(team, job, context, 0, 1);
    } else if (team->borrows_openmp) {
#pragma omp parallel num_threads(team->threads)
        run_share(team, job, context, omp_get_thread_num(), omp_get_num_threads());
    } else {
        run_on_pool(&needed, job, context);
    }
}
