#include "runtime/plan_cache.h"

#include <glob.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

static void check_entry(const char *key, const char *expected) {
    char *value = plan_cache_read(key);
    const char *found = text_of("%s", value ? value : "(none)");
    free(value);
    assert_string_equal(found, expected ? expected : "(none)");
}

static const char *only_entry(const char *folder) {
    glob_t found;
    CHECK(glob(text_of("%s/*", folder), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    const char *path = text_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

TEST(an_entry_is_found_by_its_key_alone) {
    plan_cache_write("card A, 3x3", "first\nsecond");
    check_entry("card A, 3x3", "first\nsecond");
    check_entry("card B, 3x3", NULL);
}

TEST(a_damaged_entry_is_a_miss_and_is_replaced) {
    plan_cache_write("key", "a value");
    const char *path = only_entry(".cache"), *intact = read_text(path);
    for (int i = 0; intact[i]; i++) {
        write_text(path, text_of("%.*s", i, intact));
        check_entry("key", NULL);
        write_text(path, text_of("%.*s#%s", i, intact, intact + i + 1));
        check_entry("key", NULL);
    }
    plan_cache_write("key", "a value");
    check_entry("key", "a value");
}

TEST(a_cache_that_cannot_be_written_is_done_without) {
    setenv("NN_CACHE", text_of("%s/below", write_text("a-file", "")), 1);
    plan_cache_write("key", "value");
    check_entry("key", NULL);
    assert_string_equal(messages(), "");
}

TEST(the_cache_follows_xdg_when_nn_cache_is_empty) {
    setenv("NN_CACHE", "", 1);
    setenv("XDG_CACHE_HOME", "xdg", 1);
    plan_cache_write("key", "value");
    unsetenv("XDG_CACHE_HOME");
    CHECK_CONTAINS(read_text(only_entry("xdg/nn")), "value");
}

TEST(two_processes_see_only_whole_entries) {
    const char *values[] = {text_of("%50000d", 1), text_of("%70000d", 2)};
    plan_cache_write("key", values[0]);
    pid_t child = fork();
    bool whole = true;
    for (int i = 0; i < 40; i++) {
        plan_cache_write("key", values[child == 0]);
        char *value = plan_cache_read("key");
        whole &= value && (strcmp(value, values[0]) == 0 || strcmp(value, values[1]) == 0);
        free(value);
    }
    if (child == 0)
        _exit(!whole);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0 && whole);
}
