// nn-tests [--jobs=N] [PATTERN...] runs the tests whose "file.name" matches a shell pattern, in N
// processes. It is started in the project's root. With NN_NO_SKIPS=1, a skip is a failure.
#include "support/runner.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/test.h"

enum { MAX_JOBS = 64, GPU_LOCK = 0, OUTPUT_LOCK = 1 };

typedef struct {
    char *name;
    void (*body)(void);
} Test;

// Shared by the workers.
typedef struct {
    atomic_int next, passed, skipped;
} Progress;

static Test *tests;
static int test_count;
static Progress *progress;
static bool has_skipped;   // the running test
static int lock_file = -1; // each byte is a lock, which a worker that dies gives up

void register_test(const char *file, const char *name, void (*body)(void)) {
    const char *base = basename(file);
    APPEND(tests, test_count,
           (Test){must_format("%.*s.%s", (int)strcspn(base, "."), base, name), body});
}

void skip_test(const char *reason) {
    const char *no_skips = getenv("NN_NO_SKIPS");
    if (no_skips && *no_skips && strcmp(no_skips, "0") != 0)
        FAIL_TEST("NN_NO_SKIPS is set, but %s", reason);
    print_message("skipped: %s\n", reason);
    has_skipped = true;
    progress->skipped++;
    skip();
    abort();
}

static void set_lock(int byte, short type) {
    if (lock_file >= 0)
        fcntl(lock_file, F_SETLKW, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1});
}

void reserve_gpu(void) {
    set_lock(GPU_LOCK, F_WRLCK);
}

static void run_body(void **state) {
    ((const Test *)*state)->body();
}

// Returns the number of failures.
static int run_group(const struct CMUnitTest *group, int count) {
    int failed = _cmocka_run_group_tests("nn", group, (size_t)count, NULL, NULL);
    fflush(NULL);
    return failed;
}

static void copy_log(int log, int output) {
    char bytes[4096];
    off_t at = 0;
    for (ssize_t size; (size = pread(log, bytes, sizeof bytes, at)) > 0; at += size)
        if (write(output, bytes, (size_t)size) != size)
            return;
}

// A test prints into the worker's log, so that workers do not mix their lines.
static void work(const struct CMUnitTest *chosen, int count, int log) {
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    for (int i; (i = progress->next++) < count;) {
        double start = clock_seconds();
        has_skipped = false;
        bool has_passed = run_group(&chosen[i], 1) == 0 && !has_skipped;
        set_lock(GPU_LOCK, F_UNLCK);
        progress->passed += has_passed;
        set_lock(OUTPUT_LOCK, F_WRLCK);
        if (has_passed)
            dprintf(output, "[       OK ] %s (%.1f s)\n", chosen[i].name, clock_seconds() - start);
        else
            copy_log(log, output);
        set_lock(OUTPUT_LOCK, F_UNLCK);
        if (ftruncate(log, 0) != 0 || lseek(log, 0, SEEK_SET) != 0)
            abort();
    }
}

// False if a worker has crashed, or a sanitizer has failed it.
static bool run_in_workers(const struct CMUnitTest *chosen, int count, int jobs) {
    int logs[MAX_JOBS];
    pid_t workers[MAX_JOBS];
    lock_file = memfd_create("locks", MFD_CLOEXEC);
    for (int i = 0; i < jobs; i++) {
        logs[i] = memfd_create("log", MFD_CLOEXEC);
        workers[i] = fork();
        if (workers[i] == 0) {
            work(chosen, count, logs[i]);
            exit(0);
        }
    }
    bool ok = true;
    for (int i = 0; i < jobs; i++) {
        int status = -1;
        if (workers[i] > 0 && waitpid(workers[i], &status, 0) > 0 && status == 0)
            continue;
        copy_log(logs[i], STDOUT_FILENO);
        dprintf(STDOUT_FILENO, "[  FAILED  ] worker %d ended with wait status %d\n", i, status);
        ok = false;
    }
    return ok;
}

static bool is_chosen(const Test *test, char *const *patterns) {
    for (char *const *pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, test->name, FNM_EXTMATCH) == 0)
            return true;
    return !*patterns;
}

int main(int argc, char **argv) {
    bool has_jobs = argc > 1 && strncmp(argv[1], "--jobs=", 7) == 0;
    int jobs = has_jobs ? min_int((int)strtol(argv[1] + 7, NULL, 10), MAX_JOBS) : 1;
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        return 1;
    prepare_fixture();
    static struct CMUnitTest *chosen; // static, so that the leak checker sees it in a worker
    int count = 0;
    for (int i = 0; i < test_count; i++)
        if (is_chosen(&tests[i], argv + 1 + has_jobs))
            APPEND(chosen, count,
                   (struct CMUnitTest){tests[i].name, run_body, enter_test, leave_test, &tests[i]});
    bool ok = count > 0;
    if (ok && jobs > 1) {
        ok &= run_in_workers(chosen, count, jobs);
    } else {
        int not_failed = count - run_group(chosen, count);
        progress->passed = not_failed - progress->skipped;
    }
    int passed = progress->passed, skipped = progress->skipped, failed = count - passed - skipped;
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return !ok || failed != 0;
}
