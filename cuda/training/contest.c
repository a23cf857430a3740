// Choosing the method of a convolution's pass.
#include <string.h>

#include "base/alloc.h"
#include "convolution/kernel.h"
#include "runtime/plan_cache.h"
#include "stopwatch.h"
#include "training/pass.h"

enum { FORWARD_KERNELS_TO_TIME = 12 };

// cuDNN's kernels do not overlap their neighbours, which a kernel timed alone does not show.
#define CUDNN_HANDICAP_SECONDS 2e-6

// Building cuDNN's plans takes most of a contest. They are left out where little can be gained, or
// once the first few have been this many times slower than the best.
#define NEGLIGIBLE_SECONDS 12e-6
#define HOPELESS_RATIO 1.3
enum { ENGINES_TO_JUDGE_BY = 2 };

// It names all the entrants, so a new kernel gets its chance.
static char *cache_key(const Gpu *gpu, const Pass *pass, Methods list) {
    const View *x = &pass->tensors.input, *y = &pass->tensors.output;
    const Window *window = &pass->tensors.window;
    char *key = must_format(
        "%s; cuDNN %zu; %s %s %dx%dx%dx%d/%d+%d to %d/%d+%d, size %d stride %dx%d dilation %d "
        "padding %d groups %d, accumulates %d",
        gpu->device.description, has_cudnn() ? cudnn.GetVersion() : 0, pass->step->node->op->name,
        precision_names[pass->step->node->precision], x->batch, x->height, x->width, x->channels,
        x->pitch, (int)((uintptr_t)x->data % 16), y->channels, y->pitch,
        (int)((uintptr_t)y->data % 16), window->size, window->stride_x, window->stride_y,
        window->dilation, window->padding, window->groups, pass->tensors.accumulates);
    for (int i = 0; i < list.count && !list.items[i].is_last_resort; i++) {
        char *longer = must_format("%s; %s", key, list.items[i].name);
        free(key);
        key = longer;
    }
    return key;
}

static const Method *cached_winner(const char *key, Methods list) {
    char *name = plan_cache_read(key);
    const Method *winner = NULL;
    for (int i = 0; name && !winner && i < list.count; i++)
        if (strcmp(list.items[i].name, name) == 0)
            winner = &list.items[i];
    free(name);
    return winner;
}

static bool is_worth_timing(const Method *method, double best, double best_of_cudnn) {
    bool is_hopeless = isfinite(best_of_cudnn) && best_of_cudnn > HOPELESS_RATIO * best;
    return method->kind != METHOD_CUDNN ||
           (best > NEGLIGIBLE_SECONDS && (method->engine < ENGINES_TO_JUDGE_BY || !is_hopeless));
}

// There is no winner if only last resorts can run the pass.
static bool find_fastest(Gpu *gpu, Pass *pass, Methods list, const Method **winner, Error *error) {
    double best = INFINITY, best_of_cudnn = INFINITY;
    for (const Method *at = list.items; !at->is_last_resort; at++) {
        bool is_ready;
        double seconds = INFINITY;
        if (!is_worth_timing(at, best, best_of_cudnn))
            continue;
        if (!pass_use(gpu, pass, at, &is_ready, error) ||
            (is_ready && !gpu_time(gpu, pass_launch, pass, best, &seconds, error))) {
            error_prepend(error, "%s: ", at->name);
            return false;
        }
        if (at->kind == METHOD_CUDNN) {
            seconds += CUDNN_HANDICAP_SECONDS;
            best_of_cudnn = fmin(best_of_cudnn, seconds);
        }
        if (seconds < best) {
            best = seconds;
            *winner = at;
        }
    }
    return true;
}

static bool use_winner(Gpu *gpu, Pass *pass, Methods list, bool *is_ready, Error *error) {
    char *key = cache_key(gpu, pass, list);
    const Method *winner = cached_winner(key, list);
    bool was_known = winner, ok = was_known || find_fastest(gpu, pass, list, &winner, error);
    if (ok && winner && !was_known)
        plan_cache_write(key, winner->name);
    free(key);
    return ok && (!winner || pass_use(gpu, pass, winner, is_ready, error));
}

// The list ends in a method that runs anything.
bool choose_method(Gpu *gpu, Pass *pass, Tuning tuning, Error *error) {
    Methods list = list_methods(gpu, pass, FORWARD_KERNELS_TO_TIME);
    bool is_ready = false;
    bool ok = tuning == TUNING_NONE || pass->deterministic ||
              use_winner(gpu, pass, list, &is_ready, error);
    for (const Method *at = list.items; ok && !is_ready; at++)
        ok = pass_use(gpu, pass, at, &is_ready, error);
    free(list.items);
    return ok;
}
