// Tests register themselves: write TEST(name) { ... } in any file of tests/. Each runs in a fresh,
// empty working directory.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "base/alloc.h"
#include "runtime/device.h"

void register_test(const char *file, const char *name, void (*body)(void));

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_test(__FILE__, #name, name);                                                      \
    }                                                                                              \
    static void name(void)

// Both end the test. A skip is printed with its reason, and counted; NN_NO_SKIPS=1 makes it fail.
__attribute__((noreturn)) void skip_test(const char *reason);
__attribute__((noreturn)) void fail_test(const char *file, int line, const char *format, ...)
    PRINTF_LIKE(3);

#define FAIL_TEST(...) fail_test(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL_TEST("%s is false", #condition))

// For calls that take an Error: MUST(file_write(path, bytes, size, &failure)).
extern Error failure;
#define MUST(call) ((call) ? (void)0 : FAIL_TEST("%s failed: %s", #call, failure.message))

#define CHECK_CONTAINS(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);
int occurrences(const char *text, const char *part);

// A NaN fails both. For arrays the tolerance is a share of the largest expected magnitude.
#define CHECK_NEAR(value, expected, tolerance)                                                     \
    check_near(value, expected, tolerance, __FILE__, __LINE__)
#define CHECK_ALL_NEAR(values, expected, count, tolerance)                                         \
    check_all_near(values, expected, count, tolerance, __FILE__, __LINE__)
void check_near(double value, double expected, double tolerance, const char *file, int line);
void check_all_near(const float *values, const float *expected, size_t count, double tolerance,
                    const char *file, int line);

// Printed if the test fails: which case of many it was in.
void set_case(const char *format, ...) PRINTF_LIKE(1);

// The warnings and notes that this test has caused in this process, a line each.
const char *messages(void);

// Memory and text that last until the test ends.
void *scratch(size_t count, size_t size);
char *text_of(const char *format, ...) PRINTF_LIKE(1);

// Both return their first argument's path or text for the test's lifetime. Folders are created.
const char *write_text(const char *path, const char *text);
char *read_text(const char *path);

// The number that follows the first `key` in the text.
double number_after(const char *text, const char *key);

// Absolute paths. shared_path skips the test if the file is not in $NN_SHARED or ../shared.
const char *project_path(const char *relative);
const char *shared_path(const char *relative);

// For a test that runs a real network many times, on paths that quicker tests take too.
void skip_under_sanitizers(void);

// Skips the test if there is none.
Device *test_gpu(void);
