// One of the three passes of a convolution whose weights change, and the methods that can run it.
#pragma once

#include "cudnn/provider.h"
#include "runtime/program.h"
#include "training/convolution_kernels.h"

typedef enum {
    METHOD_FORWARD_KERNEL, // most input gradients are convolutions too
    METHOD_GRADIENT_KERNEL,
    METHOD_CUDNN,
} MethodKind;

typedef struct {
    char name[64]; // for people, and for the plan cache
    MethodKind kind;
    Candidate candidate;
    GradientKernel gradient;
    int engine;       // by its place in cuDNN's heuristic
    bool is_fallback; // it is not timed, and is taken only if nothing before it can run
} Method;

typedef struct {
    Method *items;
    int count;
} Methods;

typedef struct {
    const Step *step;
    ConvolutionPass kind;
    ConvolutionTensors tensors;
    bool deterministic;
    bool gives_moments; // of its output, in the workspace, for the batch statistics that come next
    Method method;
    CudnnPlan plan;
    Block constants; // a shift of zeros, then the packed weights
    bool borrows_constants;
} Pass;

// The likeliest come first, with at most `kernels` of the forward kernels. Free the items.
Methods list_methods(const Gpu *gpu, const Pass *pass, int kernels);
// Makes the pass ready to launch. If cuDNN has no such plan, that is no error: `*is_ready` is
// false.
bool pass_use(Gpu *gpu, Pass *pass, const Method *method, bool *is_ready, Error *error);
bool pass_launch(Gpu *gpu, GpuStream *stream, const void *pass, Error *error);
// Those that its method's own kernel leaves, or 0 if launch_moments follows it.
int pass_moment_slices(const Pass *pass);
// By timing, from the plan cache, or else the likeliest.
bool choose_method(Gpu *gpu, Pass *pass, Tuning tuning, Error *error);

// What the constants of any method fit in.
size_t pass_constant_bytes(const Pass *pass);
// False if the method reads no packed weights.
bool pass_packing(const Pass *pass, Packing *packing);

// From cudnn_pass.c.
bool build_pass_plan(Gpu *gpu, const Pass *pass, int engine, CudnnPlan *plan, Error *error);
size_t pass_plan_workspace(const Pass *pass);
bool run_pass_plan(const Pass *pass, GpuStream *stream, void *packed_weights, Error *error);
