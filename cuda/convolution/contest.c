// Choosing among nn's own kernels: from the cache, by timing, or else by their estimates.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "convolution/kernel.h"
#include "stopwatch.h"

// A new number makes users' caches forget what older kernels measured.
#define OWN_KERNELS "nn kernels 1"

static const int entrants[] = {[TUNING_NONE] = 1, [TUNING_QUICK] = 4, [TUNING_FULL] = 32};

void add_candidate(Candidates *list, Candidate candidate, const char *name_format, ...) {
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(candidate.name, sizeof candidate.name, name_format, arguments);
    va_end(arguments);
    APPEND(list->items, list->count, candidate);
}

static int likeliest_first(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return a->estimate != b->estimate ? (a->estimate < b->estimate ? -1 : 1)
                                      : strcmp(a->name, b->name);
}

Candidates list_candidates(const Gpu *gpu, const Convolution *convolution) {
    Candidates list = {0};
    int multiprocessors = gpu->properties.multiProcessorCount;
    if (convolution->stem) {
        offer_stem_pair(&list);
        return list;
    }
    offer_stem(&list, convolution);
    offer_pointwise(&list, convolution, multiprocessors);
    offer_depthwise(&list, convolution);
    offer_warp_tiles(&list, convolution, multiprocessors);
    if (gpu_is_hopper(gpu))
        offer_hopper(&list, convolution, multiprocessors);
    if (list.count == 0)
        offer_direct(&list, convolution);
    qsort(list.items, (size_t)list.count, sizeof *list.items, likeliest_first);
    return list;
}

static const Candidate *cached_winner(const Gpu *gpu, const ConvolutionKernel *kernel,
                                      Candidates list, Tuning tuning) {
    char *name = kernel_cached_choice(gpu, kernel, OWN_KERNELS, tuning);
    const Candidate *winner = NULL;
    for (int i = 0; name && i < list.count; i++)
        if (strcmp(list.items[i].name, name) == 0)
            winner = &list.items[i];
    free(name);
    return winner;
}

// Those that share a layout go one after another, so that the weights are packed once for each.
static const Candidate *timed_winner(Gpu *gpu, ConvolutionKernel *kernel, Candidates list,
                                     Error *error) {
    const Candidate *winner = NULL;
    double best = INFINITY;
    for (int layout = LAYOUT_TILES_OF_64; layout >= 0; layout--) {
        for (const Candidate *at = list.items; at < list.items + list.count; at++) {
            double seconds;
            if (at->layout != (WeightLayout)layout)
                continue;
            if (!kernel_use_candidate(gpu, kernel, at, error) ||
                !gpu_time(gpu, kernel_launch, kernel, best, &seconds, error)) {
                error_prepend(error, "%s: ", at->name);
                return NULL;
            }
            if (seconds < best) {
                best = seconds;
                winner = at;
            }
        }
    }
    return winner;
}

bool choose_own_kernel(Gpu *gpu, ConvolutionKernel *kernel, Tuning tuning, Error *error) {
    Candidates list = list_candidates(gpu, &kernel->convolution);
    const Candidate *winner = list.count > 1 ? cached_winner(gpu, kernel, list, tuning) : NULL;
    list.count = min_int(list.count, entrants[tuning]);
    if (!winner && list.count == 1)
        winner = list.items;
    if (!winner && (winner = timed_winner(gpu, kernel, list, error)))
        kernel_cache_choice(gpu, kernel, OWN_KERNELS, tuning, winner->name);
    bool ok = winner && kernel_use_candidate(gpu, kernel, winner, error);
    free(list.items);
    return ok;
}
