// What training adds to the forward convolution kernels: packing weights that change, and the
// gradients that are not themselves convolutions.
#pragma once

#include "convolution/convolution.h"

// Named as in the forward pass. For a gradient, the output and one of the others stand for their
// gradients.
typedef struct {
    View input, output;
    float *weights; // [filter][tap][channel]
    Window window;
    bool accumulates; // the input's gradient is added to what its tensor holds
} ConvolutionTensors;

PORTABLE View weights_view(const ConvolutionTensors *tensors) {
    int size = tensors->window.size, channels = tensors->input.channels / tensors->window.groups;
    View view = {tensors->weights, VALUE_FP32, tensors->output.channels, size, size,
                 channels,         channels};
    return view;
}

typedef struct GradientKernel GradientKernel;
struct GradientKernel {
    char name[64];
    cudaError_t (*launch)(Queue queue, const ConvolutionTensors *tensors,
                          const GradientKernel *kernel, void *workspace);
    size_t workspace_bytes;
    int slices; // of the pixels, whose sums are added up afterwards
};

// These two run anything, slowly.
C_LINKAGE GradientKernel direct_input_gradient(void);
C_LINKAGE GradientKernel direct_weight_gradient(const ConvolutionTensors *tensors,
                                                int multiprocessors);
// These have no `launch` unless they suit the convolution.
C_LINKAGE GradientKernel depthwise_input_gradient(const ConvolutionTensors *tensors);
C_LINKAGE GradientKernel depthwise_weight_gradient(const ConvolutionTensors *tensors,
                                                   int multiprocessors);
C_LINKAGE GradientKernel fp32_weight_gradient(const ConvolutionTensors *tensors,
                                              int multiprocessors);
C_LINKAGE GradientKernel hopper_weight_gradient(const ConvolutionTensors *tensors,
                                                int multiprocessors);
C_LINKAGE GradientKernel stem_weight_gradient(const ConvolutionTensors *tensors,
                                              int multiprocessors);

// Writes the sum of `slices` tensors like `first`, one after another in memory. They may have more
// filters and channels than `sum`.
C_LINKAGE cudaError_t launch_add_slices(Queue queue, const View *first, int slices,
                                        const View *sum);

// How a convolution's weights follow from a layer's.
typedef enum {
    WEIGHTS_AS_THEY_ARE,
    WEIGHTS_TRANSPOSED, // filters and channels change places, and the taps are reversed
    // The input gradient of a 3x3 convolution at stride 2 is a 2x2 one at stride 1, with filters
    // for each phase: each of the four input pixels under an output pixel.
    WEIGHTS_BY_PHASE,
} Arrangement;

typedef struct {
    Convolution convolution; // whose `weights` are written
    WeightLayout layout;
    const float *source;
    Arrangement arrangement;
} Packing;

// Whatever follows on the stream may read the packed weights at once.
C_LINKAGE cudaError_t launch_packings(Queue queue, const Packing *packings, int count);
