#include "base/quota.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

#define OWN_GROUPS "/proc/self/cgroup"
#define GROUPS_ROOT "/sys/fs/cgroup"
enum { MAX_FILE_BYTES = 1 << 16 };

// Leaves as they are the numbers that the file does not give.
static void read_numbers(const char *folder, const char *name, double *numbers, int count) {
    char *path = must_format("%s/%s", folder, name);
    size_t size;
    Error ignored;
    char *text = file_read(path, MAX_FILE_BYTES, &size, &ignored), *next = text;
    for (int i = 0; text && i < count; i++)
        numbers[i] = strtod(next, &next);
    free(text);
    free(path);
}

// What one group allows, or infinity.
typedef double ReadLimit(const char *folder);

// Version 1 has two files and writes -1 for no limit; version 2 has one and writes "max".
static double read_cores(const char *folder) {
    double quota_and_period[2] = {0};
    read_numbers(folder, "cpu.cfs_quota_us", &quota_and_period[0], 1);
    read_numbers(folder, "cpu.cfs_period_us", &quota_and_period[1], 1);
    read_numbers(folder, "cpu.max", quota_and_period, 2);
    double cores = ceil(quota_and_period[0] / quota_and_period[1]);
    return cores >= 1 ? cores : INFINITY;
}

static double read_memory(const char *folder) {
    double bytes = 0;
    read_numbers(folder, "memory.limit_in_bytes", &bytes, 1);
    read_numbers(folder, "memory.max", &bytes, 1);
    return bytes > 0 ? bytes : INFINITY;
}

// A group is also bound by every group above it.
static double inherited_limit(const char *root, const char *controllers, const char *group,
                              ReadLimit *read_limit) {
    char *folder = must_format("%s/%s%s/", root, controllers, group);
    double limit = INFINITY;
    for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
        *slash = '\0';
        limit = fmin(limit, read_limit(folder));
    }
    free(folder);
    return limit;
}

static double tightest_limit(const char *membership, const char *root, const char *controller,
                             ReadLimit *read_limit) {
    TextFile text;
    Error ignored;
    if (!text_open(&text, membership, MAX_FILE_BYTES, &ignored))
        return INFINITY;
    double limit = INFINITY;
    for (char *group; (group = text_next_line(&text));) { // number:controllers:group
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || strstr(controllers, controller)))
            limit = fmin(limit, inherited_limit(root, controllers, group, read_limit));
    }
    text_close(&text);
    return limit;
}

int cgroup_cores(const char *membership, const char *root) {
    return (int)fmin(tightest_limit(membership, root, "cpu", read_cores), INT_MAX);
}

double cgroup_memory(const char *membership, const char *root) {
    return tightest_limit(membership, root, "memory", read_memory);
}

int usable_cores(void) {
    return min_int(omp_get_num_procs(), cgroup_cores(OWN_GROUPS, GROUPS_ROOT));
}

int default_threads(void) {
    return min_int(omp_get_max_threads(), usable_cores());
}

size_t usable_memory(void) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, cgroup_memory(OWN_GROUPS, GROUPS_ROOT));
}
