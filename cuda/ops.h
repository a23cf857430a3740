// How each op runs on a GPU. An op that has no entry runs on the CPU.
#pragma once

#include "gpu.h"
#include "runtime/program.h"

typedef struct {
    const Op *op;
    // For an op that is one kernel and needs nothing else.
    cudaError_t (*kernel)(Queue queue, const Step *step);
    // For one whose kernels hand their results on through the stream's workspace.
    struct {
        cudaError_t (*launch)(Queue queue, const Step *step, void *workspace);
        size_t (*workspace_bytes)(Queue queue, const Step *step);
    } staged;

    // For the others. All but `launch` may be NULL. `prepare` may keep what it likes in
    // step->kernel, and must create the handles that `launch` takes, for the node's stream and for
    // stream 0, since none can be created during a capture. `discard` follows if step->kernel is
    // set.
    bool (*runs)(const Graph *graph, const Node *node);
    bool (*prepare)(Gpu *gpu, Program *program, Step *step, Error *error);
    void (*discard)(Gpu *gpu, Step *step);
    bool (*launch)(Gpu *gpu, GpuStream *stream, const Step *step, Error *error);
    const char *(*kernel_name)(const Step *step);
} GpuOp;

// Each list ends with an entry that has no op. backend.c has the list of lists.
extern const GpuOp basic_ops[], convolution_ops[], layer_ops[], training_ops[],
    trained_convolution_ops[], cudnn_ops[];

// In nccl.c.
bool gpu_connect(Device *device, Ranks *ranks, Error *error);
bool gpu_all_reduce(Gpu *gpu, GpuStream *stream, const Step *step, Error *error);
