// Real numbers as 8-bit integers: a value is scale * (byte - zero_point).
#pragma once

#include <math.h>
#include <stdbool.h>

// Its inverse is finite, and so is its square's.
#define LEAST_SCALE 1e-18F

typedef struct {
    float low, high;
} Interval;

typedef struct {
    float scale, inverse_scale;
    int zero_point;
} Quantiser;

// Of a convolution's tensors, as far as they are stored in int8.
typedef struct {
    Quantiser input, outputs[2], residual;
} Int8Tensors;

static inline bool interval_is_set(Interval interval) {
    return interval.low < interval.high;
}

// Asymmetric, for activations. The range grows to take in 0, which padding needs exactly.
Quantiser quantiser_for_range(Interval range);
// Symmetric, for the weights of one filter: their levels are from -127 to 127.
Quantiser quantiser_for_weights(const float *weights, int count);

// The value's byte less the zero point. Ties go to even, and values outside the range saturate.
static inline float quantised_level(Quantiser quantiser, float value) {
    const float rounder = 0x1.8p23F; // a sum with it has no fraction
    float lowest = (float)-quantiser.zero_point, highest = lowest + 255;
    float level = value * quantiser.inverse_scale;
    level = level > lowest ? level : lowest;
    level = level < highest ? level : highest;
    return level + rounder - rounder;
}
