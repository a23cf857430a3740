// All that the rest of the back end sees of cuDNN. A build without its headers has absent.c
// instead.
#pragma once

#include "convolution/convolution.h"
#include "gpu.h"

// Loads the library, and returns its name and version. The error says how to get it.
const char *cudnn_load(Error *error);
// Creates the stream's handle, which cannot be done during a capture.
bool cudnn_open_stream(Gpu *gpu, int stream, Error *error);

typedef enum { PASS_FORWARD, PASS_INPUT_GRADIENT, PASS_WEIGHT_GRADIENT } ConvolutionPass;

// For a gradient, the output and one of the other two tensors stand for their gradients.
typedef struct {
    ConvolutionPass pass;
    Window window;
    View input, weights, output; // weights have batch = filters
    bool accumulates;            // the result is added to what its tensor holds
    const Convolution *epilogue; // if set, its shift, activations and residual are fused in
    bool tensor_cores;           // false keeps fp32 operands from being rounded to tf32
    bool deterministic;          // only engines that repeat bit for bit
} CudnnConvolution;

typedef struct {
    void *plan;
    size_t workspace_bytes;
} CudnnPlan;

// Engines are numbered in the order of cuDNN's heuristic. One with an epilogue is compiled now,
// which takes up to a second.
bool cudnn_plan_build(CudnnPlan *plan, Gpu *gpu, const CudnnConvolution *convolution, int engine,
                      Error *error);
// For the plan cache. The text is to be freed, and NULL for a plan that cannot be saved.
char *cudnn_plan_save(const CudnnPlan *plan);
bool cudnn_plan_load(CudnnPlan *plan, Gpu *gpu, const char *saved, Error *error);
void cudnn_plan_free(CudnnPlan *plan);

// The operands are the input, weights and output, then an epilogue's shift and residual. The
// stream's handle and workspace must both exist by now.
bool cudnn_plan_run(const CudnnPlan *plan, const GpuStream *stream, void *const *operands,
                    int count, Error *error);
