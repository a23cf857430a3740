#include "runtime/autotune.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "runtime/plan_cache.h"

const char *const tuning_names[] = {"auto", "none", "quick", "full", NULL};
const char *const kernel_set_names[] = {"best", "portable", "own-portable", NULL};

// In a shorter job, tuning costs more than it saves.
#define SECONDS_WORTH_TUNING 3

// Setting up a library's kernels takes most of the tuning time. They are skipped where little can
// be gained, or once the first few have been this many times slower than the best.
#define NEGLIGIBLE_SECONDS 12e-6
#define HOPELESS_RATIO 1.3
enum { LIBRARY_CHOICES_TO_JUDGE_BY = 2, NO_CHOICE = -1 };

// A cache entry has one line for each. The best own kernel serves runs that leave the library out.
enum { LINE_TUNING, LINE_LIBRARY, LINE_BEST_OWN, LINE_BEST, LINE_SAVED, LINE_COUNT };

typedef struct {
    int best, best_own;
    double seconds, own_seconds, library_seconds;
    int library_count;
    char *saved; // of the best
} Results;

Tuning tuning_for_job(double seconds) {
    return seconds > SECONDS_WORTH_TUNING ? TUNING_QUICK : TUNING_NONE;
}

// It depends on the set of own kernels, so a new kernel gets its chance.
static char *cache_key(const TuningTask *task) {
    uint64_t kernels = 0;
    for (const Choice *at = task->choices; at < task->choices + task->count; at++)
        if (at->kind == CHOICE_OWN || at->kind == CHOICE_UNLIKELY)
            kernels += hash_text(HASH_START, at->name);
    return must_format("%s; kernels %016" PRIx64, task->problem, kernels);
}

static int find_choice(const TuningTask *task, const char *name) {
    for (int i = 0; i < task->count; i++)
        if (strcmp(task->choices[i].name, name) == 0)
            return i;
    return NO_CHOICE;
}

static bool split_entry(char *entry, char *lines[LINE_COUNT]) {
    for (int i = 0; i < LINE_SAVED; i++)
        lines[i] = strsep(&entry, "\n");
    return (lines[LINE_SAVED] = entry) != NULL;
}

static bool use_cached(const TuningTask *task, const char *key, Tuning tuning, bool *is_ready,
                       Error *error) {
    char *entry = plan_cache_read(key), *lines[LINE_COUNT];
    bool ok = true;
    if (split_entry(entry, lines) && strtol(lines[LINE_TUNING], NULL, 10) >= (long)tuning &&
        (!task->library || strcmp(lines[LINE_LIBRARY], task->library) == 0)) {
        int choice = find_choice(task, lines[task->library ? LINE_BEST : LINE_BEST_OWN]);
        const char *saved = task->library && *lines[LINE_SAVED] ? lines[LINE_SAVED] : NULL;
        ok = choice == NO_CHOICE || task->use(task->context, choice, saved, is_ready, error);
    }
    free(entry);
    return ok;
}

static void cache_results(const TuningTask *task, const char *key, Tuning tuning,
                          const Results *results) {
    char *entry =
        must_format("%d\n%s\n%s\n%s\n%s", tuning, task->library ? task->library : "",
                    results->best_own == NO_CHOICE ? "" : task->choices[results->best_own].name,
                    task->choices[results->best].name, results->saved ? results->saved : "");
    plan_cache_write(key, entry);
    free(entry);
}

static bool is_worth_timing(ChoiceKind kind, const Results *results) {
    bool is_hopeless = results->library_count >= LIBRARY_CHOICES_TO_JUDGE_BY &&
                       results->library_seconds > HOPELESS_RATIO * results->seconds;
    return kind == CHOICE_OWN ||
           (results->seconds > NEGLIGIBLE_SECONDS &&
            (kind == CHOICE_COMPILED || (kind == CHOICE_LIBRARY && !is_hopeless)));
}

static void record(const TuningTask *task, int choice, double seconds, Results *results) {
    if (task->choices[choice].kind != CHOICE_OWN) {
        seconds += task->library_penalty;
        results->library_seconds = fmin(results->library_seconds, seconds);
        results->library_count++;
    } else if (seconds < results->own_seconds) {
        results->own_seconds = seconds;
        results->best_own = choice;
    }
    if (seconds >= results->seconds)
        return;
    results->seconds = seconds;
    results->best = choice;
    free(results->saved);
    results->saved = task->save ? task->save(task->context) : NULL;
}

static bool time_choices(const TuningTask *task, Results *results, Error *error) {
    for (int i = 0; i < task->count; i++) {
        bool is_ready = false;
        double seconds = INFINITY;
        if (!is_worth_timing(task->choices[i].kind, results))
            continue;
        if (!task->use(task->context, i, NULL, &is_ready, error) ||
            (is_ready && !task->time(task->context, results->seconds, &seconds, error))) {
            error_prepend(error, "%s: ", task->choices[i].name);
            return false;
        }
        if (is_ready)
            record(task, i, seconds, results);
    }
    return true;
}

static bool use_fastest(const TuningTask *task, const char *key, Tuning tuning, bool *is_ready,
                        Error *error) {
    Results results = {NO_CHOICE, NO_CHOICE, INFINITY, INFINITY, INFINITY, 0, NULL};
    bool ok = time_choices(task, &results, error);
    if (ok && results.best != NO_CHOICE) {
        cache_results(task, key, tuning, &results);
        ok = task->use(task->context, results.best, results.saved, is_ready, error);
    }
    free(results.saved);
    return ok;
}

bool autotune_take_first(const TuningTask *task, Error *error) {
    bool is_ready = false;
    for (int i = 0; !is_ready && i < task->count; i++)
        if (!task->use(task->context, i, NULL, &is_ready, error))
            return false;
    return is_ready || FAIL(error, "no kernel can run it");
}

bool autotune(const TuningTask *task, Tuning tuning, Error *error) {
    if (task->count == 1)
        return autotune_take_first(task, error);
    char *key = cache_key(task);
    bool is_ready = false;
    bool ok =
        use_cached(task, key, tuning, &is_ready, error) &&
        (is_ready || tuning < TUNING_QUICK || use_fastest(task, key, tuning, &is_ready, error));
    free(key);
    return ok && (is_ready || autotune_take_first(task, error));
}
