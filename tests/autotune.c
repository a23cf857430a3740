// The autotuner, on kernels whose times are given.
#include "runtime/autotune.h"

#include "support/test.h"

enum { MOST_KERNELS = 8 };

typedef struct {
    Choice choices[MOST_KERNELS];
    double milliseconds[MOST_KERNELS]; // 0 for one that cannot run the problem
    int in_use, timings;
    bool was_restored;
} Kernels;

static bool use(void *context, int choice, const char *saved, bool *is_ready, Error *error) {
    (void)error;
    Kernels *kernels = context;
    kernels->in_use = choice;
    kernels->was_restored = saved && strcmp(saved, text_of("plan\n%d", choice)) == 0;
    *is_ready = kernels->milliseconds[choice] > 0;
    return true;
}

static bool time_kernel(void *context, double time_to_beat, double *seconds, Error *error) {
    (void)time_to_beat, (void)error;
    Kernels *kernels = context;
    kernels->timings++;
    *seconds = 1e-3 * kernels->milliseconds[kernels->in_use];
    return true;
}

static char *save(void *context) {
    return must_format("plan\n%d", ((Kernels *)context)->in_use);
}

// The name of the choice, and how many were timed.
static const char *tune(Kernels *kernels, const char *library, Tuning tuning) {
    TuningTask task = {"a problem", library, kernels->choices, 0,   0,
                       kernels,     use,     time_kernel,      save};
    while (task.count < MOST_KERNELS && kernels->choices[task.count].name)
        task.count++;
    kernels->timings = 0;
    MUST(autotune(&task, tuning, &failure));
    return text_of("%s %d", kernels->choices[kernels->in_use].name, kernels->timings);
}

TEST(the_fastest_is_cached_for_as_thorough_a_tuning_or_less) {
    Kernels kernels = {{{"a", CHOICE_OWN}, {"b", CHOICE_OWN}, {"c", CHOICE_UNLIKELY}},
                       .milliseconds = {3, 2, 1}};
    assert_string_equal(tune(&kernels, NULL, TUNING_NONE), "a 0");
    assert_string_equal(tune(&kernels, NULL, TUNING_QUICK), "b 2");
    assert_string_equal(tune(&kernels, NULL, TUNING_NONE), "b 0");
    kernels.choices[2].kind = CHOICE_OWN;
    assert_string_equal(tune(&kernels, NULL, TUNING_FULL), "c 3");
    kernels.choices[2].kind = CHOICE_UNLIKELY;
    assert_string_equal(tune(&kernels, NULL, TUNING_QUICK), "c 0");
    kernels.choices[1].name = "a new kernel";
    assert_string_equal(tune(&kernels, NULL, TUNING_QUICK), "a new kernel 2");
}

TEST(a_run_without_the_library_takes_the_best_own_kernel_from_the_cache) {
    Kernels kernels = {{{"a", CHOICE_OWN}, {"b", CHOICE_OWN}, {"theirs", CHOICE_LIBRARY}},
                       .milliseconds = {3, 2, 1}};
    assert_string_equal(tune(&kernels, "version 1", TUNING_QUICK), "theirs 3");
    assert_string_equal(tune(&kernels, "version 1", TUNING_QUICK), "theirs 0");
    CHECK(kernels.was_restored);
    assert_string_equal(tune(&kernels, "version 2", TUNING_QUICK), "theirs 3");
    kernels.choices[2].name = NULL;
    assert_string_equal(tune(&kernels, NULL, TUNING_NONE), "b 0");
    CHECK(!kernels.was_restored);
}

TEST(a_library_that_starts_far_behind_is_not_timed_further) {
    Kernels kernels = {
        {{"a", CHOICE_OWN}, {"1", CHOICE_LIBRARY}, {"2", CHOICE_LIBRARY}, {"3", CHOICE_LIBRARY}},
        .milliseconds = {1, 2, 2, 0.5}};
    assert_string_equal(tune(&kernels, "version 1", TUNING_FULL), "a 3");
    kernels.milliseconds[2] = 1.1;
    assert_string_equal(tune(&kernels, "version 2", TUNING_FULL), "3 4");
}

TEST(a_fallback_is_taken_only_if_nothing_else_can_run) {
    Kernels kernels = {{{"theirs", CHOICE_LIBRARY}, {"slow", CHOICE_FALLBACK}},
                       .milliseconds = {0, 1}};
    assert_string_equal(tune(&kernels, "version 1", TUNING_FULL), "slow 0");
    kernels.milliseconds[0] = 2;
    assert_string_equal(tune(&kernels, "version 1", TUNING_FULL), "theirs 1");
}
