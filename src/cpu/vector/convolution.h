// What the kernels for convolution_op and fused_convolution_op share.
#pragma once

#include "cpu/vector/kernels.h"
#include "ops/convolutional.h"

#define convolution_window FOR_SET(convolution_window)
#define pack_filters FOR_SET(pack_filters)
#define plan_packed_filters FOR_SET(plan_packed_filters)
#define epilogue_of FOR_SET(epilogue_of)
#define finish_pixels FOR_SET(finish_pixels)

// NULL unless the step is a convolution with one output.
const Window *convolution_window(const Step *step);

static inline int filter_depth(const Step *step) {
    return step->inputs[CONVOLUTION_WEIGHTS].width * step->inputs[CONVOLUTION_WEIGHTS].channels;
}

// Writes filters `first` to `first + LANES` as [depth][LANES], each times its scale. Those past the
// last are zero.
void pack_filters(const Step *step, int first, float *packed);
// Has the kernel pack all its filters that way.
void plan_packed_filters(Kernel *kernel);

// What follows the sum. Kernels apply the first two fields in registers, and leave the rest to
// finish_pixels.
typedef struct {
    const float *shift; // may be NULL
    float slope;        // for `leak`
    Activation activation, final_activation;
    const View *residual, *output;
} Epilogue;

Epilogue epilogue_of(const Step *step);

INLINE Vector load_shift(const float *shift, int first, int count) {
    return shift ? load_first(shift + first, count) : splat(0);
}

typedef struct {
    int first, count;
} Range;

void finish_pixels(const Epilogue *epilogue, size_t first_pixel, int pixels, Range channels);
