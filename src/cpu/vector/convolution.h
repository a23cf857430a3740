// What the convolution kernels share.
#pragma once

#include "cpu/microkernel.h"
#include "cpu/vector/kernels.h"
#include "cpu/vector/product.h"
#include "ops/convolutional.h"

#define plan_depthwise FOR_SET(plan_depthwise)
#define plan_winograd FOR_SET(plan_winograd)
#define plan_strided_winograd FOR_SET(plan_strided_winograd)
#define plan_direct FOR_SET(plan_direct)
#define plan_low_precision FOR_SET(plan_low_precision)
#define choose_microkernel FOR_SET(choose_microkernel)
#define pack_filters FOR_SET(pack_filters)
#define plan_packed_filters FOR_SET(plan_packed_filters)
#define finish_pixels FOR_SET(finish_pixels)

// A kernel's details.
typedef struct {
    Window window;
    View input, output;
    int channels, depth; // of one filter: its depth is its taps times its channels
    const float *weights;
    bool is_transposed; // they are the weights of the convolution whose input's gradient this is
    const float *scale; // packed into the weights; may be NULL

    // Kernels apply these two in registers.
    const float *shift; // may be NULL
    Epilogue epilogue;
    // They leave these to finish_pixels.
    Activation activation, final_activation;
    const View *residual;

    int packed_run; // the filters of each run of this many start on a new vector
    Grid grid;
} Convolution;

static inline bool is_depthwise(const Convolution *convolution) {
    return convolution->channels == 1 && convolution->window.groups == convolution->output.channels;
}

static inline bool is_pointwise(const Window *window) {
    return window->size == 1 && window->stride_x == 1 && window->stride_y == 1 &&
           window->padding == 0;
}

// The last takes any convolution.
bool plan_depthwise(Kernel *kernel, Convolution *convolution);
bool plan_winograd(Kernel *kernel, Convolution *convolution);
bool plan_strided_winograd(Kernel *kernel, Convolution *convolution);
void plan_direct(Kernel *kernel, Convolution *convolution);

// For a fused convolution that rounds its operands. It sets the kernel's details itself.
void plan_low_precision(Kernel *kernel, const Convolution *convolution);
const Microkernel *choose_microkernel(Precision precision, Extensions extensions);

// Writes up to LANES filters as [depth][LANES].
void pack_filters(const Convolution *convolution, Range filters, float *packed);
// Has the kernel pack all its filters that way.
void plan_packed_filters(Kernel *kernel, Convolution *convolution, int packed_run);

void finish_pixels(const Convolution *convolution, size_t first_pixel, int pixels, Range channels);
