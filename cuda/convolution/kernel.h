// A step's convolution, with the kernel that runs it.
#pragma once

#include "cudnn/provider.h"
#include "runtime/program.h"

typedef struct {
    const Step *step;
    Convolution convolution;
    Candidate candidate;
    bool runs_in_reader; // a stem, which the next convolution's kernel computes
    bool runs_in_writer; // chained to the convolution before it
    CudnnPlan plan;
    WeightLayout layout;
    Block constants; // the shift, then the packed weights
} ConvolutionKernel;

Convolution convolution_of(const Step *step);

// Makes the kernel ready to launch. `saved` is a saved cuDNN plan, or NULL. That cuDNN has no plan
// is no error: `*is_ready` is then false.
bool kernel_use(Gpu *gpu, ConvolutionKernel *kernel, const Candidate *candidate, const char *saved,
                bool *is_ready, Error *error);
// Uses the best, as far as the options let the autotuner find it.
bool kernel_choose(Gpu *gpu, ConvolutionKernel *kernel, const ProgramOptions *options,
                   Error *error);
// For a node that may run the next: replaces both steps' kernels if one for the two is quicker.
bool kernel_chain(Gpu *gpu, Step *first, const ProgramOptions *options, Error *error);
// For the plan cache. Free it.
char *kernel_problem(const Gpu *gpu, const ConvolutionKernel *kernel);
bool kernel_launch(Gpu *gpu, GpuStream *stream, const void *kernel, Error *error);
// For PROVIDER_CUDNN: the convolution without the epilogue.
bool kernel_launch_bare(Gpu *gpu, GpuStream *stream, const void *kernel, Error *error);
void kernel_free(Gpu *gpu, ConvolutionKernel *kernel);
