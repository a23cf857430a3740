#include "calibrate/histogram.h"

enum { DROPPED_BITS = 32 - HISTOGRAM_BITS, FIRST_NEGATIVE = HISTOGRAM_BINS / 2 };
enum { FIRST_INFINITE = 0x7f800000 >> DROPPED_BITS };

// The largest values are the objects, so clipping them costs more than their number suggests. With
// a weight of 1, YOLO11n's confidences fell by 0.02 on average; from 30 to 300, by 0.005.
#define CLIPPING_WEIGHT 50

// Of a large tensor, every nth pixel is enough.
enum { ENOUGH_VALUES = 1 << 17 };

// With no factor of the width, so that every column gets its turn.
static size_t pixel_step(const View *view) {
    size_t step = max_size(view_pixel_count(view) * view->channels / ENOUGH_VALUES, 1);
    for (size_t factor = 2; factor <= step; factor++)
        if (step % factor == 0 && view->width % factor == 0)
            step++, factor = 1;
    return step;
}

void histogram_add(Histogram *histogram, const View *view) {
    const int channels = view->channels;
    for (size_t pixel = 0, step = pixel_step(view); pixel < view_pixel_count(view); pixel += step) {
        const float *values = view_pixel(view, pixel);
        for (int c = 0; c < channels; c++) {
            uint32_t bits;
            memcpy(&bits, &values[c], sizeof bits);
            histogram->counts[bits >> DROPPED_BITS]++;
        }
    }
}

bool histogram_is_finite(const Histogram *histogram) {
    for (int bin = FIRST_INFINITE; bin < FIRST_NEGATIVE; bin++)
        if (histogram->counts[bin] || histogram->counts[FIRST_NEGATIVE + bin])
            return false;
    return true;
}

static double bin_start(int bin) {
    return float_from_bits((uint32_t)bin << DROPPED_BITS);
}

// `counts` are the bins of one sign. These two give the first bin that the range leaves out.

static int end_of_values(const uint64_t *counts) {
    int end = FIRST_INFINITE - 1;
    while (end > 1 && !counts[end - 1])
        end--;
    return end > 1 ? end : 0;
}

// Each step down clips more values and rounds the others more finely.
static int best_end(const uint64_t *counts, double other_extent, double nonzero_count) {
    double clipped = 0, sum = 0, squares = 0, least_error = INFINITY;
    int best = 0;
    for (int end = end_of_values(counts); end > 0; end--) {
        double limit = bin_start(end), step = (limit + other_extent) / 255;
        double error = CLIPPING_WEIGHT * (squares - 2 * limit * sum + limit * limit * clipped) +
                       nonzero_count * step * step / 12;
        if (error < least_error)
            least_error = error, best = end;
        double middle = (bin_start(end - 1) + limit) / 2, count = (double)counts[end - 1];
        clipped += count;
        sum += count * middle;
        squares += count * middle * middle;
    }
    return best;
}

Interval histogram_best_range(const Histogram *histogram) {
    const uint64_t *positive = histogram->counts, *negative = positive + FIRST_NEGATIVE;
    double nonzero_count = 0;
    for (int bin = 1; bin < FIRST_INFINITE; bin++)
        nonzero_count += (double)(positive[bin] + negative[bin]);
    double below = bin_start(end_of_values(negative)), above = 0;
    for (int round = 0; round < 2; round++) {
        above = bin_start(best_end(positive, below, nonzero_count));
        below = bin_start(best_end(negative, above, nonzero_count));
    }
    return (Interval){(float)(0 - below), (float)above};
}
