// How much of the machine this process may use.
#pragma once

#include <stddef.h>

// Given its affinity and its control groups' quotas.
int usable_cores(void);
// One for each usable core, or fewer if OMP_NUM_THREADS says so.
int default_threads(void);
// The machine's bytes, or fewer in a container or a batch job, which is killed if it takes more.
size_t usable_memory(void);

// `membership` is a file like /proc/self/cgroup, and `root` is where the groups are mounted.

// The quota in cores, rounded up, or INT_MAX.
int cgroup_cores(const char *membership, const char *root);
// The limit in bytes, or infinity.
double cgroup_memory(const char *membership, const char *root);
