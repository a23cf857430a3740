#include "base/cores.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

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

// Version 1 has two files and writes -1 for no limit; version 2 has one and writes "max".
static int own_quota(const char *folder) {
    double quota_and_period[2] = {0};
    read_numbers(folder, "cpu.cfs_quota_us", &quota_and_period[0], 1);
    read_numbers(folder, "cpu.cfs_period_us", &quota_and_period[1], 1);
    read_numbers(folder, "cpu.max", quota_and_period, 2);
    double cores = ceil(quota_and_period[0] / quota_and_period[1]);
    return cores >= 1 && cores < INT_MAX ? (int)cores : INT_MAX;
}

// A group is also bound by every group above it.
static int inherited_quota(const char *root, const char *controllers, const char *group) {
    char *folder = must_format("%s/%s%s/", root, controllers, group);
    int cores = INT_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
        *slash = '\0';
        cores = min_int(cores, own_quota(folder));
    }
    free(folder);
    return cores;
}

int cgroup_cores(const char *membership, const char *root) {
    TextFile text;
    Error ignored;
    if (!text_open(&text, membership, MAX_FILE_BYTES, &ignored))
        return INT_MAX;
    int cores = INT_MAX;
    for (char *group; (group = text_next_line(&text));) { // number:controllers:group
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || strstr(controllers, "cpu")))
            cores = min_int(cores, inherited_quota(root, controllers, group));
    }
    text_close(&text);
    return cores;
}

int usable_cores(void) {
    return min_int(omp_get_num_procs(), cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
}
