// The checks, and the fixture that each test runs in.
#include "support/test.h"

#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "load/devices.h"
#include "support/runner.h"

Error failure;

static char *project_root, *shared_root;

// Of the running test.
static char *folder;
static void **blocks;
static int block_count;
static char current_case[4096], message_log[1 << 16];
static double start_time;
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER; // a test may have threads

void fail_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n%s%s", current_case, *current_case ? "\n" : "");
    _fail(file, line);
    abort();
}

int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!text || !strstr(text, part))
        fail_test(file, line, "\"%s\" is not in: %s", part, text ? text : "(nothing)");
}

void check_near(double value, double expected, double tolerance, const char *file, int line) {
    if (!(fabs(value - expected) <= tolerance))
        fail_test(file, line, "%g is not within %g of %g", value, tolerance, expected);
}

void check_all_near(const float *values, const float *expected, size_t count, double tolerance,
                    const char *file, int line) {
    double largest = 1e-6;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(expected[i]));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(values[i] - expected[i]) <= tolerance * largest) || !isfinite(expected[i]))
            fail_test(file, line, "value %zu of %zu is %g, not %g; the largest is %g", i, count,
                      values[i], expected[i], largest);
}

void set_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

static void log_message(MessageLevel level, const char *text) {
    if (level == MESSAGE_FATAL)
        fprintf(stderr, "%s\n", text);
    pthread_mutex_lock(&state_lock);
    size_t used = strlen(message_log);
    snprintf(message_log + used, sizeof message_log - used, "%s\n", text);
    pthread_mutex_unlock(&state_lock);
}

const char *messages(void) {
    return message_log;
}

static void *until_test_ends(void *block) {
    pthread_mutex_lock(&state_lock);
    APPEND(blocks, block_count, block);
    pthread_mutex_unlock(&state_lock);
    return block;
}

void *scratch(size_t count, size_t size) {
    return until_test_ends(must_calloc(count, size));
}

char *text_of(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    CHECK(length >= 0);
    return until_test_ends(text);
}

const char *write_text(const char *path, const char *text) {
    const char *slash = strrchr(path, '/');
    if (slash)
        MUST(make_folders(text_of("%.*s", (int)(slash - path), path), &failure));
    MUST(file_write(path, text, strlen(text), &failure));
    return path;
}

char *read_text(const char *path) {
    size_t size;
    char *text = file_read(path, (size_t)1 << 30, &size, &failure);
    MUST(text);
    return until_test_ends(text);
}

double number_after(const char *text, const char *key) {
    CHECK_CONTAINS(text, key);
    return strtod(strstr(text, key) + strlen(key), NULL);
}

const char *project_path(const char *relative) {
    return text_of("%s/%s", project_root, relative);
}

const char *shared_path(const char *relative) {
    const char *path = shared_root ? text_of("%s/%s", shared_root, relative) : NULL;
    if (!path || access(path, R_OK) != 0)
        skip_test(text_of("it needs %s from ../shared or $NN_SHARED", relative));
    return path;
}

void skip_under_sanitizers(void) {
#ifdef __SANITIZE_ADDRESS__
    skip_test("it takes too long under the sanitizers");
#endif
}

Device *test_gpu(void) {
    Device *gpu = gpu_device(0, &failure);
    if (!gpu)
        skip_test(text_of("it needs a GPU: %s", failure.message));
    reserve_gpu();
    return gpu;
}

int enter_test(void **state) {
    (void)state;
    const char *temporary = getenv("TMPDIR");
    folder = must_format("%s/nn-test-XXXXXX", temporary ? temporary : "/tmp");
    *current_case = *message_log = '\0';
    start_time = clock_seconds();
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    return setenv("NN_CACHE", text_of("%s/.cache", folder), 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_test(void **state) {
    (void)state;
    if (clock_seconds() - start_time > 2)
        print_message("took %.0f s\n", clock_seconds() - start_time);
    while (block_count > 0)
        free(blocks[--block_count]);
    int status = chdir(project_root) | nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
    return status;
}

void prepare_fixture(void) {
    project_root = realpath(".", NULL);
    shared_root = realpath(getenv("NN_SHARED") ? getenv("NN_SHARED") : "../shared", NULL);
    set_message_handler(log_message);
}
