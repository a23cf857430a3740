#include "cli/ranks.h"

#include <omp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/quota.h"
#include "cli/model.h"
#include "cli/terminal.h"

// Most failures strike every rank. The others leave rank 0 this long to report it and end the job.
enum { GRACE_SECONDS = 4 };

// The ranks of this process.
typedef struct {
    const Arguments *arguments;
    RankJob job;
    Ranks ranks[MAX_DEVICES];
    Device *devices[MAX_DEVICES];
    int count;
} Crew;

typedef struct {
    Crew *crew;
    int index;
    pthread_t thread;
} Member;

static void *watch(void *argument) {
    const Crew *crew = argument;
    for (;;) {
        sleep(1);
        for (const Ranks *ranks = crew->ranks; ranks < crew->ranks + crew->count; ranks++) {
            double since = ranks->waiting_since;
            if (since > 0 && clock_seconds() - since > crew->job.timeout)
                fatal(must_format(
                    "rank %d has waited %d s for the others, so one is dead or stuck; "
                    "--resume goes on from the last checkpoint, and --timeout allows longer",
                    ranks->index, crew->job.timeout));
        }
    }
    return NULL;
}

__attribute__((noreturn)) static void end_job(const Ranks *ranks, Error *error) {
    if (ranks->index > 0) {
        double deadline = clock_seconds() + GRACE_SECONDS;
        while (clock_seconds() < deadline) // a signal cuts a sleep short
            sleep(1);
        error_prepend(error, "rank %d: ", ranks->index);
    }
    exit_with_error(error);
}

// Ranks that the launcher has not bound to cores of their own share the machine's.
static int thread_share(const Arguments *arguments, const Crew *crew) {
    bool is_bound = crew->count == 1 && omp_get_num_procs() < sysconf(_SC_NPROCESSORS_ONLN);
    if (is_bound || arguments->threads != usable_cores())
        return arguments->threads;
    return max_int(arguments->threads / crew->ranks[0].local_count, 1);
}

static void *run_member(void *argument) {
    const Member *member = argument;
    Crew *crew = member->crew;
    Ranks *ranks = &crew->ranks[member->index];
    Arguments arguments = *crew->arguments;
    arguments.device = crew->devices[member->index]->name;
    arguments.threads = thread_share(&arguments, crew);
    omp_set_num_threads(arguments.threads);
    terminal_mute_thread(ranks->index > 0);
    Error error;
    if (!crew->job.run(&arguments, ranks, crew->job.context, &error))
        end_job(ranks, &error);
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

static void run_crew(Crew *crew) {
    Member members[MAX_DEVICES] = {{.crew = crew}};
    pthread_t watchdog = start_thread(watch, crew);
    for (int i = 1; i < crew->count; i++) {
        members[i] = (Member){crew, .index = i};
        members[i].thread = start_thread(run_member, &members[i]);
    }
    run_member(&members[0]);
    for (int i = 1; i < crew->count; i++)
        pthread_join(members[i].thread, NULL);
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

static bool join_processes(Crew *crew, Error *error) {
    Ranks *ranks = &crew->ranks[0];
    if (!ranks_join_processes(ranks, error))
        return false;
    terminal_mute_thread(ranks->index > 0);
    crew->count = 1;
    crew->devices[0] = open_local_device(crew->arguments->device, ranks->local_index, error);
    if (!crew->devices[0])
        end_job(ranks, error);
    return true;
}

static bool join_threads(Crew *crew, Error *error) {
    const char *list = crew->arguments->device;
    if (!open_devices(list, crew->devices, &crew->count, error))
        return false;
    for (int i = 0; i < crew->count; i++)
        for (int j = 0; j < i; j++)
            if (crew->devices[i] == crew->devices[j] && crew->devices[i]->target.is_gpu)
                return FAIL_AS(error, ERROR_USAGE, "--device %s names %s twice", list,
                               crew->devices[i]->name);
    ranks_join_threads(crew->ranks, crew->count);
    return true;
}

bool run_on_ranks(const Arguments *arguments, RankJob job, Error *error) {
    bool is_launched = launched_processes() > 1;
    if (!is_launched && listed_device_count(arguments->device) == 1)
        return job.run(arguments, NULL, job.context, error);
    job.timeout = job.timeout ? job.timeout : DEFAULT_RANK_TIMEOUT;
    Crew crew = {arguments, .job = job};
    if (!(is_launched ? join_processes(&crew, error) : join_threads(&crew, error)))
        return false;
    run_crew(&crew);
    return true;
}
