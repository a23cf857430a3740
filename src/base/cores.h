// How many threads are worth running.
#pragma once

// The cores that this process may use, given its affinity and its control groups' quotas.
int usable_cores(void);

// The quota in cores, rounded up, or INT_MAX. `membership` is a file like /proc/self/cgroup, and
// `root` is where the groups are mounted.
int cgroup_cores(const char *membership, const char *root);
