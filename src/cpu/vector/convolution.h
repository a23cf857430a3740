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
#define plan_chain FOR_SET(plan_chain)
#define convolve_pointwise FOR_SET(convolve_pointwise)
#define convolve_depthwise_row FOR_SET(convolve_depthwise_row)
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
    View residual; // it may have no data

    int packed_run; // the filters of each run of this many start on a new vector
    Grid grid;
} Convolution;

static inline bool is_depthwise(const Convolution *convolution) {
    return convolution->channels == 1 && convolution->window.groups == convolution->output.channels;
}

// The last takes any convolution.
bool plan_depthwise(Kernel *kernel, Convolution *convolution);
bool plan_winograd(Kernel *kernel, Convolution *convolution);
bool plan_strided_winograd(Kernel *kernel, Convolution *convolution);
void plan_direct(Kernel *kernel, Convolution *convolution);

// For a fused convolution that rounds its operands. It sets the kernel's details itself.
void plan_low_precision(Kernel *kernel, const Convolution *convolution);
const Microkernel *choose_microkernel(Precision precision, Extensions extensions);

// If the kernel ends a chain, has it do the work of those before it. All have been planned alone.
void plan_chain(Kernel *kernel);
// The parts of a chain, on one thread. The second writes row `y` of a picture to the output's first
// row, and finds row v of the input at row v & row_mask.
void convolve_pointwise(const Convolution *convolution, const float *packed);
void convolve_depthwise_row(const Convolution *convolution, const float *packed, int y,
                            int row_mask);

// The rows of a view from one on. They count through the whole batch.
static inline View view_rows(View view, size_t first, int count) {
    view.data = view_pixel(&view, first * view.width);
    view.batch = 1;
    view.height = count;
    return view;
}

static inline void select_picture_input(Convolution *convolution, int picture) {
    View *input = &convolution->input;
    *input = view_rows(*input, (size_t)picture * input->height, input->height);
}

static inline void select_output_row(Convolution *convolution, size_t row) {
    View *output = &convolution->output, *residual = &convolution->residual;
    if (residual->data)
        *residual = view_rows(*residual, residual->width == output->width ? row : row / 2, 1);
    *output = view_rows(*output, row, 1);
}

// Writes up to LANES filters as [depth][LANES].
void pack_filters(const Convolution *convolution, Range filters, float *packed);
// Has the kernel pack all its filters that way.
void plan_packed_filters(Kernel *kernel, Convolution *convolution, int packed_run);

void finish_pixels(const Convolution *convolution, size_t first_pixel, int pixels, Range channels);
