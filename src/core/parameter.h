// An array of weights.
#pragma once

#include <stdbool.h>

#include "base/random.h"

typedef enum {
    PARAMETER_WEIGHTS,
    PARAMETER_BIAS,
    PARAMETER_SCALE,
    PARAMETER_MEAN,
    PARAMETER_VARIANCE,
} ParameterRole;

// Values are [rows][taps][channels]: a convolution has a row for each filter, and a vector has one
// row and one tap.
typedef struct {
    ParameterRole role;
    int rows, taps, channels;
    float *values;                      // NULL until weights are loaded
    float initial_mean, initial_spread; // training starts from values uniform in mean +- spread
    bool is_flipped;                    // the weights file has a column for each row
} Parameter;

static inline size_t parameter_size(const Parameter *parameter) {
    return (size_t)parameter->rows * parameter->taps * parameter->channels;
}

// The values that Darknet starts training from.
void parameter_initialize(Parameter *parameter, Random random);
