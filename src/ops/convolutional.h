// [convolutional], and the nodes that it becomes.
#pragma once

#include "core/precision.h"
#include "core/quantiser.h"
#include "ops/activation.h"

// Tap u of output row y reads input row y * stride_y + (u - padding) * dilation.
typedef struct {
    int size, stride_x, stride_y, dilation, padding, groups;
} Window;

typedef struct {
    int filters, size, stride, stride_x, stride_y, groups, dilation, pad, padding;
    int batch_normalize, cbn, flipped, antialiasing;
    LayerList share_index;
    Activation activation;
    Window window;
} ConvolutionalSettings;

// final_activation(activation(scale * convolution + shift) + residual)
typedef struct {
    Window window;
    Activation activation, final_activation;
    // bf16 or int8 if the input and the weights are rounded to that, and else auto.
    Precision operands;
    Interval input_range;    // for int8
    const Int8Tensors *int8; // set when a GPU runs the network in int8
} FusedConvolution;

// Weights are [filters][size * size][channels / groups]. Only a fused convolution has the last
// three inputs, and its residual is optional.
enum {
    CONVOLUTION_INPUT,
    CONVOLUTION_WEIGHTS,
    CONVOLUTION_SCALE,
    CONVOLUTION_SHIFT,
    CONVOLUTION_RESIDUAL
};

// A fused convolution may have two outputs, which take its filters in order. Each then has a
// multiple of this many channels.
enum { MERGED_FILTER_MULTIPLE = 8 };

enum { MOST_VECTOR_PIXELS = 1 << 30 }; // of a batch; the CPU leaves more to plain C

extern const Op convolution_op;       // its settings are a Window
extern const Op fused_convolution_op; // its settings are a FusedConvolution

// The settings of these two are a Window, and their first input is the output's gradient.
extern const Op convolution_input_gradient_op;  // its second is the weights
extern const Op convolution_weight_gradient_op; // its second is the convolution's input
void convolution_backward(Tape *tape, const Node *node, Tensor gradient);

// It lists weights as its inputs and its outputs, so that it comes before all their readers.
extern const Op pack_weights_op;

// On a GPU an input gradient may add to what its output holds, which is then its third input.
static inline bool accumulates(const Node *input_gradient) {
    return input_gradient->input_count > 2;
}

static inline bool window_is_pointwise(const Window *window) {
    return window->size == 1 && window->stride_x == 1 && window->stride_y == 1 &&
           window->padding == 0;
}

static inline bool has_residual(const Node *fused) {
    return fused->input_count > CONVOLUTION_RESIDUAL;
}

// The residual's pixel for one of the output's. A residual may have half the output's width and
// height, and is then upsampled.
PORTABLE size_t residual_pixel(const View *residual, const View *output, size_t pixel) {
    size_t width = (size_t)output->width;
    return residual->width == output->width
               ? pixel
               : pixel / width / 2 * residual->width + pixel % width / 2;
}

// The input row or column that a tap reads. It may lie outside.
PORTABLE int window_source(const Window *window, int position, int stride, int tap) {
    return position * stride + (tap - window->padding) * window->dilation;
}

// The pixels that a window of `size` gives at `stride`, or 0 if it does not fit.
PORTABLE int window_positions(int padded_extent, int size, int stride) {
    return padded_extent < size ? 0 : (padded_extent - size) / stride + 1;
}
