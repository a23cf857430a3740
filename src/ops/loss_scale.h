// Dynamic loss scaling, which keeps the gradients of fp16 training within its range. The losses'
// deltas are multiplied by a power of two, and the parameters' gradients divided by it again. A
// gradient value that overflowed counts as zero, and the scale is halved for the next mini-batch.
#pragma once

#include "graph/graph.h"

// The scale doubles after this many mini-batches without an overflow.
enum { LOSS_SCALE_PATIENCE = 100, LEAST_LOSS_EXPONENT = -16, MOST_LOSS_EXPONENT = 12 };

// It lies in a state tensor, and starts as zeros.
typedef struct {
    float exponent, clean_steps;
} LossScale;

// Their inputs are the LossScale and a delta. The second is for a loss that prefers fp32.
extern const Op scale_delta_op, scale_fp32_delta_op;
// Its inputs are the LossScale, the overflow flag and gradients. It writes the flag, and new
// gradients.
extern const Op unscale_gradients_op;
// It reads and writes the LossScale and the overflow flag.
extern const Op adjust_loss_scale_op;

enum { UNSCALE_FIRST_INPUT = 2, UNSCALE_FIRST_OUTPUT = 1 };

PORTABLE float scale_factor(const LossScale *scale) {
    return ldexpf(1, (int)scale->exponent);
}

// At the least scale the fault is not fp16's range, so the value goes on and training reports it.
PORTABLE float unscaled_gradient(float gradient, const LossScale *scale, float *overflowed) {
    if (isfinite(gradient) || scale->exponent == LEAST_LOSS_EXPONENT)
        return ldexpf(gradient, -(int)scale->exponent);
    *overflowed = 1;
    return 0;
}

PORTABLE void adjust_loss_scale(LossScale *scale, float *overflowed) {
    bool grows = *overflowed == 0 && ++scale->clean_steps == LOSS_SCALE_PATIENCE;
    if (grows || *overflowed != 0) {
        scale->exponent = fminf(scale->exponent + (grows ? 1.F : -1.F), MOST_LOSS_EXPONENT);
        scale->clean_steps = 0;
    }
    *overflowed = 0;
}
