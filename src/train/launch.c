#include "train/launch.h"

#include <omp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/quota.h"
#include "load/devices.h"

// Most failures happen on every rank, so the others give rank 0 this long to report it alone.
enum { GRACE_SECONDS = 4 };

// The ranks of this process.
typedef struct {
    Launch launch;
    Ranks ranks[MAX_DEVICES];
    Device *devices[MAX_DEVICES];
    int count;
} RankGroup;

typedef struct {
    RankGroup *group;
    int index;
    pthread_t thread;
} RankThread;

static void *watch_for_timeouts(void *argument) {
    const RankGroup *group = argument;
    for (;;) {
        sleep(1);
        for (const Ranks *ranks = group->ranks; ranks < group->ranks + group->count; ranks++) {
            double since = ranks->waiting_since;
            if (since > 0 && clock_seconds() - since > group->launch.timeout)
                fatal(must_format(
                    "rank %d has waited %d s for the others, so one is dead or stuck; "
                    "--resume goes on from the last checkpoint, and --timeout allows longer",
                    ranks->index, group->launch.timeout));
        }
    }
    return NULL;
}

static void end_job(const Launch *launch, const Ranks *ranks, Error *error) {
    if (ranks->index > 0) {
        double deadline = clock_seconds() + GRACE_SECONDS;
        while (clock_seconds() < deadline) // a signal cuts a sleep short
            sleep(1);
        error_prepend(error, "rank %d: ", ranks->index);
    }
    launch->on_failure(error);
}

// Ranks that the launcher has not bound to cores of their own share the machine's.
static int thread_share(const RankGroup *group) {
    int threads = group->launch.threads;
    bool is_bound = group->count == 1 && omp_get_num_procs() < sysconf(_SC_NPROCESSORS_ONLN);
    if (is_bound || threads != usable_cores())
        return threads;
    return max_int(threads / group->ranks[0].local_count, 1);
}

static void *run_rank(void *argument) {
    const RankThread *own = argument;
    RankGroup *group = own->group;
    Ranks *ranks = &group->ranks[own->index];
    const Launch *launch = &group->launch;
    RankResources resources = {ranks, group->devices[own->index]->name, thread_share(group)};
    omp_set_num_threads(resources.threads);
    launch->on_start(ranks->index);
    Error error;
    if (!launch->run(&resources, launch->context, &error))
        end_job(launch, ranks, &error);
    ranks_leave(ranks);
    return NULL;
}

static pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run, argument);
    if (problem)
        fatal(must_format("cannot start a thread: %s", strerror(problem)));
    return thread;
}

static void run_group(RankGroup *group) {
    RankThread rank_threads[MAX_DEVICES] = {{.group = group}};
    pthread_t watchdog = start_thread(watch_for_timeouts, group);
    for (int i = 1; i < group->count; i++) {
        rank_threads[i] = (RankThread){group, .index = i};
        rank_threads[i].thread = start_thread(run_rank, &rank_threads[i]);
    }
    run_rank(&rank_threads[0]);
    for (int i = 1; i < group->count; i++)
        pthread_join(rank_threads[i].thread, NULL);
    pthread_cancel(watchdog);
    pthread_join(watchdog, NULL);
}

// The ranks of a machine take the listed devices in turn, or else its GPUs.
static Device *open_local_device(const char *list, int local_index, Error *error) {
    int count;
    bool is_any = strcmp(list, "auto") == 0 || strcmp(list, "gpu") == 0;
    if (is_any && gpu_count(&count, error))
        return gpu_device(local_index % count, error);
    return open_listed_device(list, local_index % listed_device_count(list), error);
}

static bool join_processes(RankGroup *group, Error *error) {
    Ranks *ranks = &group->ranks[0];
    if (!ranks_join_processes(ranks, error))
        return false;
    group->launch.on_start(ranks->index);
    group->count = 1;
    group->devices[0] = open_local_device(group->launch.devices, ranks->local_index, error);
    if (!group->devices[0])
        end_job(&group->launch, ranks, error);
    return true;
}

static bool join_threads(RankGroup *group, Error *error) {
    const char *list = group->launch.devices;
    if (!open_devices(list, group->devices, &group->count, error))
        return false;
    for (int i = 0; i < group->count; i++)
        for (int j = 0; j < i; j++)
            if (group->devices[i] == group->devices[j] && group->devices[i]->target.is_gpu)
                return FAIL_AS(error, ERROR_USAGE, "--device %s names %s twice", list,
                               group->devices[i]->name);
    ranks_join_threads(group->ranks, group->count);
    return true;
}

bool launch_ranks(Launch launch, Error *error) {
    bool is_launched = launched_processes() > 1;
    if (!is_launched && listed_device_count(launch.devices) == 1)
        return launch.run(&(RankResources){NULL, launch.devices, launch.threads}, launch.context,
                          error);
    launch.timeout = launch.timeout ? launch.timeout : DEFAULT_RANK_TIMEOUT;
    RankGroup group = {.launch = launch};
    if (!(is_launched ? join_processes(&group, error) : join_threads(&group, error)))
        return false;
    run_group(&group);
    return true;
}
