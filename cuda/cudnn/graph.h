// cuDNN's graph API from C: describing operations, asking for engines, and running plans.
#pragma once

#include "cudnn/library.h"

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

// x, w and y are its input, weights and output.
void cudnn_convolve(CudnnGraph *graph, const CudnnConvolution *convolution, Descriptor x,
                    Descriptor w, Descriptor y);
// y = mode(x, b). `b` is NULL for a function of one value; `slope` is for CUDNN_POINTWISE_RELU_FWD.
void cudnn_pointwise(CudnnGraph *graph, cudnnPointwiseMode_t mode, float slope, Descriptor x,
                     Descriptor b, Descriptor y);

// The engines that cuDNN's heuristic offers, best first, and how many they are: 0 if it has none
// for these operations. They belong to the graph.
int cudnn_graph_engines(CudnnGraph *graph, cudnnHandle_t handle,
                        const CudnnConvolution *convolution, Descriptor *engines, int most);

// Some engines only fail here.
bool cudnn_plan_of_engine(CudnnPlan *plan, cudnnHandle_t handle, Descriptor engine, Error *error);
