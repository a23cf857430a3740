// The kernels that can run a convolution on a card, in the order of their estimates.
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "convolution/convolution.h"

typedef struct {
    unsigned needs;
    bool is_general; // it takes int8 tensors, and outputs that skip lines
    void (*offer)(CandidateList *list, const Convolution *convolution, const Capabilities *card);
} Method;

static const Method methods[] = {
    {FEATURE_WGMMA, true, offer_hopper},
    {FEATURE_MMA, true, offer_mma},
    {FEATURE_MMA | FEATURE_ASYNC_COPY, true, offer_mma_taps},
    {FEATURE_MMA, false, offer_warp_tiles},
    {FEATURE_MMA, false, offer_stem},
    {0, false, offer_pointwise},
    {0, false, offer_depthwise},
    {0, false, offer_fp32_tiles},
};
static const Method chain_method = {FEATURE_WGMMA, true, offer_hopper};
static const Method stem_pair_methods[] = {{FEATURE_WGMMA, true, offer_hopper_stem_pair},
                                           {FEATURE_MMA, true, offer_mma}};

// Estimates compare better within a method than between two. So each further candidate of a method
// counts as this much slower, and the best of every method comes early.
#define REPEAT_PENALTY 0.04

void add_candidate(CandidateList *list, Candidate candidate, const char *name_format, ...) {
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

static void sort_from(CandidateList *list, int first) {
    if (first < list->count)
        qsort(list->items + first, (size_t)(list->count - first), sizeof *list->items,
              likeliest_first);
}

static bool is_ordinary(const Convolution *convolution) {
    return !has_int8_tensors(convolution) && !convolution->skips_lines;
}

static void add_method(CandidateList *list, const Method *method, const Convolution *convolution,
                       const Capabilities *card) {
    int first = list->count;
    if (has_features(card, method->needs) && (method->is_general || is_ordinary(convolution)))
        method->offer(list, convolution, card);
    sort_from(list, first);
    for (int i = first; i < list->count; i++) {
        list->items[i].needs |= method->needs;
        list->items[i].estimate *= 1 + REPEAT_PENALTY * (i - first);
    }
}

CandidateList list_candidates(const Convolution *convolution, const Capabilities *card) {
    CandidateList list = {0};
    if (convolution->chained) {
        add_method(&list, &chain_method, convolution, card);
    } else if (convolution->stem) {
        for (int i = 0; i < COUNT_OF(stem_pair_methods); i++)
            add_method(&list, &stem_pair_methods[i], convolution, card);
    } else {
        for (int i = 0; i < COUNT_OF(methods); i++)
            add_method(&list, &methods[i], convolution, card);
        if (list.count == 0 && is_ordinary(convolution) && !convolution->spreads_input)
            offer_direct(&list, convolution);
    }
    sort_from(&list, 0);
    return list;
}
