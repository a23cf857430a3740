#include "core/quantiser.h"

Quantiser quantiser_for_range(Interval range) {
    float low = fminf(range.low, 0), high = fmaxf(range.high, 0);
    float scale = fmaxf(high / 255 - low / 255, LEAST_SCALE);
    return (Quantiser){scale, 1 / scale, (int)lrintf(-low / scale)};
}

Quantiser quantiser_for_weights(const float *weights, int count) {
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < count; i++)
        largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
    float scale = fmaxf(largest / 127, LEAST_SCALE);
    return (Quantiser){scale, 1 / scale, 128};
}
