// A step's convolution with the kernel that runs it, and the contests that choose the kernel.
#pragma once

#include "convolution/convolution.h"
#include "cudnn_graph.h"
#include "runtime/program.h"

typedef enum {
    RUNS_OWN_KERNEL,
    RUNS_CUDNN, // and then the slow epilogue
    RUNS_CUDNN_FUSED,
    RUNS_IN_READER, // a stem, which the next convolution computes on the way
} Runner;

typedef struct {
    const Step *step;
    Convolution convolution;
    Runner runner;
    Candidate candidate;
    CudnnPlan plan;
    WeightLayout layout;
    Block constants; // the shift, then the packed weights
} ConvolutionKernel;

// The ways that nn's own kernels can run it, with the likeliest first. Free the items.
Candidates list_candidates(const Gpu *gpu, const Convolution *convolution);

// Each makes the kernel ready to launch. kernel_use_plan takes the plan over.
bool kernel_use_candidate(Gpu *gpu, ConvolutionKernel *kernel, const Candidate *candidate,
                          Error *error);
bool kernel_use_plan(Gpu *gpu, ConvolutionKernel *kernel, Runner runner, CudnnPlan plan,
                     Error *error);
bool kernel_launch(Gpu *gpu, GpuStream *stream, const void *kernel, Error *error);
void kernel_free(Gpu *gpu, ConvolutionKernel *kernel);

// What a contest between `rivals`, at least as thorough as `tuning`, chose: to be freed, or NULL.
char *kernel_cached_choice(const Gpu *gpu, const ConvolutionKernel *kernel, const char *rivals,
                           Tuning tuning);
void kernel_cache_choice(const Gpu *gpu, const ConvolutionKernel *kernel, const char *rivals,
                         Tuning tuning, const char *choice);

// Tells the user, once, if it is missing.
bool has_cudnn(void);

bool choose_own_kernel(Gpu *gpu, ConvolutionKernel *kernel, Tuning tuning, Error *error);
// Replaces the kernel that choose_own_kernel chose, if cuDNN has a faster one.
bool challenge_with_cudnn(Gpu *gpu, ConvolutionKernel *kernel, Tuning tuning, Error *error);

// Builds up to `most` of cuDNN's plans, and returns how many. The error says why there are none.
int build_cudnn_plans(Gpu *gpu, const ConvolutionKernel *kernel, Runner runner, CudnnPlan *plans,
                      int most, Error *error);
