#include "ranks/ranks.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"

static int number_in_environment(const char *name) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static bool has_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0 || isatty(STDIN_FILENO);
}

// The shell of `srun --pty bash` is one task of its step, and what is typed there runs alone. Tasks
// of a further srun inherit SLURM_PTY_PORT, but have no terminal.
static bool is_in_interactive_slurm_shell(void) {
    return getenv("SLURM_PTY_PORT") && number_in_environment("SLURM_TASK_PID") != getpid() &&
           has_terminal();
}

// SLURM_NTASKS will not do: a batch script has it too, outside any srun.
int launched_processes(void) {
    int count = number_in_environment("OMPI_COMM_WORLD_SIZE");
    if (count == 0 && is_in_interactive_slurm_shell())
        return 1;
    count = count ? count : number_in_environment("PMI_SIZE");
    return max_int(count ? count : number_in_environment("SLURM_STEP_NUM_TASKS"), 1);
}

Share rank_share(const Ranks *ranks, int total) {
    int64_t index = rank_index(ranks), count = rank_count(ranks);
    int first = (int)(total * index / count);
    return (Share){first, (int)(total * (index + 1) / count) - first};
}

static void begin_meeting(Ranks *ranks) {
    ranks->waiting_since = clock_seconds();
}

static void end_meeting(Ranks *ranks) {
    ranks->waiting_since = ranks->device_may_wait ? clock_seconds() : 0;
}

void ranks_leave(Ranks *ranks) {
    ranks_barrier(ranks);
    begin_meeting(ranks);
    if (ranks->disconnect)
        ranks->disconnect(ranks->communicator);
    ranks->transport->leave(ranks);
    ranks->waiting_since = 0;
}

void ranks_sum(Ranks *ranks, float *values, size_t count) {
    if (!ranks)
        return;
    begin_meeting(ranks);
    ranks->transport->sum(ranks, values, count);
    end_meeting(ranks);
}

static void *gather_parts(Ranks *ranks, const void *own, const size_t *sizes, size_t *total) {
    *total = 0;
    for (int i = 0; i < rank_count(ranks); i++)
        *total += sizes[i];
    void *all = must_calloc(*total + 1, 1);
    if (*total == 0)
        return all;
    if (!ranks)
        return memcpy(all, own, *total);
    begin_meeting(ranks);
    ranks->transport->gather(ranks, own, sizes, all);
    end_meeting(ranks);
    return all;
}

void *ranks_gather(Ranks *ranks, const void *own, size_t bytes) {
    size_t *sizes = NEW_ARRAY(size_t, rank_count(ranks)), total;
    for (int i = 0; i < rank_count(ranks); i++)
        sizes[i] = bytes;
    void *all = gather_parts(ranks, own, sizes, &total);
    free(sizes);
    return all;
}

void *ranks_concatenate(Ranks *ranks, const void *items, size_t item_bytes, size_t *count) {
    size_t bytes = *count * item_bytes, *sizes = ranks_gather(ranks, &bytes, sizeof bytes);
    void *all = gather_parts(ranks, items, sizes, &bytes);
    free(sizes);
    *count = bytes / item_bytes;
    return all;
}

double ranks_total(Ranks *ranks, double value) {
    double *values = ranks_gather(ranks, &value, sizeof value), total = 0;
    for (int i = 0; i < rank_count(ranks); i++)
        total += values[i];
    free(values);
    return total;
}

bool ranks_any(Ranks *ranks, bool condition) {
    return ranks_total(ranks, condition) > 0;
}

void ranks_barrier(Ranks *ranks) {
    (void)ranks_total(ranks, 0);
}
