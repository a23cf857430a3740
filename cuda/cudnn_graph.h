// cuDNN's graph API from C: describing operations, asking for engines, and running plans.
#pragma once

#include "gpu.h"
#include "ops/convolutional.h"

typedef cudnnBackendDescriptor_t Descriptor;

enum { MAX_CUDNN_OPERANDS = 6, MAX_CUDNN_OPERATIONS = 32 };

// Operations on NHWC tensors. After a call fails the later ones do nothing, and the failure comes
// out of cudnn_graph_engines. Start from {.error = error}.
typedef struct {
    Error *error;
    bool failed;
    Descriptor *owned;
    int owned_count;
    Descriptor operations[MAX_CUDNN_OPERATIONS];
    int operation_count, operand_count, virtual_count;
} CudnnGraph;

void cudnn_graph_free(CudnnGraph *graph);

// A tensor in memory, with the view's shape, pitch and alignment; weights have batch = filters. A
// plan takes the operands' addresses in the order of these calls.
Descriptor cudnn_operand(CudnnGraph *graph, const View *view);
// An fp32 tensor of that shape which exists only between two operations.
Descriptor cudnn_virtual(CudnnGraph *graph, const View *view);

typedef enum { CUDNN_FORWARD, CUDNN_DATA_GRADIENT, CUDNN_WEIGHT_GRADIENT } ConvolutionPass;

// `input` and `output` are the shapes of x and y. For a gradient, y and one of the others stand for
// their gradients. With `accumulate` the result is added to what its tensor holds.
typedef struct {
    ConvolutionPass pass;
    Window window;
    const View *input, *output;
    Descriptor x, w, y;
    bool accumulate;
} CudnnConvolution;

void cudnn_convolve(CudnnGraph *graph, const CudnnConvolution *convolution);
// y = mode(x, b). `b` is NULL for a function of one value; `slope` is for CUDNN_POINTWISE_RELU_FWD.
void cudnn_pointwise(CudnnGraph *graph, cudnnPointwiseMode_t mode, float slope, Descriptor x,
                     Descriptor b, Descriptor y);

typedef struct {
    bool tensor_cores;  // false keeps fp32 operands from being rounded to tf32
    bool deterministic; // only engines that repeat bit for bit
} EngineRules;

// The engines that cuDNN's heuristic offers, best first, and how many they are: 0 if it has none
// for these operations. They belong to the graph.
int cudnn_graph_engines(CudnnGraph *graph, cudnnHandle_t handle, EngineRules rules,
                        Descriptor *engines, int most);

typedef struct {
    Descriptor plan;
    size_t workspace_bytes;
} CudnnPlan;

// Takes up to a second for a fused engine, which is compiled now. Some engines only fail here.
bool cudnn_plan_build(CudnnPlan *plan, cudnnHandle_t handle, Descriptor engine, Error *error);
// For the plan cache. The text is to be freed, and NULL for a plan that cannot be saved.
char *cudnn_plan_save(const CudnnPlan *plan);
bool cudnn_plan_load(CudnnPlan *plan, cudnnHandle_t handle, const char *saved, Error *error);
void cudnn_plan_free(CudnnPlan *plan);

// With the stream's handle and workspace, which must both exist by now.
bool cudnn_plan_run(const CudnnPlan *plan, const GpuStream *stream, void *const *operands,
                    int count, Error *error);
