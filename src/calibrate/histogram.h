// The values that a tensor takes, and the int8 range that fits them best.
#pragma once

#include "core/quantiser.h"
#include "core/tensor.h"

// A value's bin is the top of its bits, so one pass serves any magnitude. Bins are 3 % wide.
enum { HISTOGRAM_BITS = 14, HISTOGRAM_BINS = 1 << HISTOGRAM_BITS };

typedef struct {
    uint64_t counts[HISTOGRAM_BINS];
} Histogram;

void histogram_add(Histogram *histogram, const View *view);
bool histogram_is_finite(const Histogram *histogram);
// The range with the least squared error from rounding and clipping together.
Interval histogram_best_range(const Histogram *histogram);
