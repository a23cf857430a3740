// The CPU's thread team, and how many cores it may take.
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "base/quota.h"
#include "cpu/device.h"
#include "cpu/team.h"
#include "load/devices.h"
#include "support/test.h"

enum { MOST_ITEMS = 40, MOST_THREADS = 5, JOBS = 3000 };

static void count_item(const void *context, int item, float *scratch) {
    int *const *counts = context;
    (*counts)[item]++;
    scratch[0]++;
}

// Sets its bool if every item of every job had run exactly once when team_run returned.
static void *run_jobs(void *result) {
    bool exact = true;
    for (int job = 0; job < JOBS; job++) {
        int counts[MOST_ITEMS] = {0}, *context = counts, items = job % MOST_ITEMS;
        float by_thread[MOST_THREADS] = {0}, total = 0;
        Team team = {1 + job / 7 % MOST_THREADS, by_thread, .scratch_floats = 1};
        team_run(&team, (Job){count_item, items}, &context);
        for (int i = 0; i < MOST_ITEMS; i++)
            exact &= counts[i] == (i < items);
        for (int i = 0; i < team.threads; i++)
            total += by_thread[i];
        exact &= total == (float)items;
        if (job % 500 == 0)
            usleep(5000); // the helpers fall asleep
    }
    *(bool *)result = exact;
    return NULL;
}

TEST(each_item_runs_once_with_two_callers) {
    bool exact[2] = {false, false};
    pthread_t other;
    CHECK(pthread_create(&other, NULL, run_jobs, &exact[1]) == 0);
    run_jobs(&exact[0]);
    pthread_join(other, NULL);
    CHECK(exact[0] && exact[1]);
}

TEST(the_tightest_cgroup_quota_counts) {
    write_text("self", "0::/jobs/nn\n");
    write_text("groups/jobs/nn/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_cores("self", "groups"), INT_MAX);
    write_text("groups/cpu.max", "800000 100000\n");
    assert_int_equal(cgroup_cores("self", "groups"), 8);
    write_text("groups/jobs/cpu.max", "250000 100000\n");
    assert_int_equal(cgroup_cores("self", "groups"), 3);
    assert_int_equal(cgroup_cores("absent", "groups"), INT_MAX);
}

TEST(the_tightest_cgroup_memory_limit_counts) {
    write_text("self", "5:memory:/job\n0::/jobs/nn\n");
    write_text("groups/jobs/nn/memory.max", "max\n");
    CHECK(isinf(cgroup_memory("self", "groups")));
    write_text("groups/jobs/memory.max", "8589934592\n");
    CHECK(cgroup_memory("self", "groups") == 8589934592.);
    write_text("groups/memory/job/memory.limit_in_bytes", "4096\n");
    CHECK(cgroup_memory("self", "groups") == 4096);
}

TEST(the_cpu_refuses_more_memory_than_it_may_use) {
    Device small = *cpu_device();
    small.memory_bytes = small.allocated_bytes + 1000;
    void *first = device_allocate(&small, MEMORY_DEVICE, 600, &failure);
    CHECK(first && !device_allocate(&small, MEMORY_DEVICE, 600, &failure));
    CHECK(failure.kind == ERROR_MEMORY);
    device_release(&small, MEMORY_DEVICE, first, 600);
}

TEST(version_1_cgroups_are_read_too) {
    write_text("self", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    write_text("groups/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text("groups/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cores("self", "groups"), INT_MAX);
    write_text("groups/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(cgroup_cores("self", "groups"), 1);
}
