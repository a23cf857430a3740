// The fused convolution's entry in the table of GPU ops.
#include "base/alloc.h"
#include "convolution/kernel.h"
#include "ops.h"

// The last writer of the step's input left its end in the cache, so the step starts there.
static bool runs_in_reverse(const Program *program, const Step *step) {
    for (const Step *earlier = step; earlier-- > program->steps;) {
        for (int i = 0; i < earlier->node->output_count; i++) {
            if (tensors_overlap(earlier->node->outputs[i], step->node->inputs[CONVOLUTION_INPUT])) {
                const ConvolutionKernel *writer =
                    earlier->node->op == step->node->op ? earlier->kernel : NULL;
                return !writer || !writer->convolution.reversed;
            }
        }
    }
    return false;
}

static Convolution describe(const Program *program, const Step *step) {
    const FusedConvolution *fused = step->settings;
    Convolution convolution = {.input = step->inputs[CONVOLUTION_INPUT],
                               .window = fused->window,
                               .activation = fused->activation,
                               .final_activation = fused->final_activation,
                               .reversed = runs_in_reverse(program, step)};
    for (int i = 0; i < step->node->output_count; i++) {
        convolution.outputs[i] = step->outputs[i];
        convolution.filters += step->outputs[i].channels;
    }
    if (has_residual(step->node))
        convolution.residual = step->inputs[CONVOLUTION_RESIDUAL];
    return convolution;
}

// On Hopper in half precision cuDNN seldom wins, and loading it takes longer than most jobs.
static bool is_worth_cudnn(const Gpu *gpu, const Convolution *convolution, Tuning tuning) {
    return tuning == TUNING_FULL ||
           (tuning == TUNING_QUICK &&
            (!gpu_is_hopper(gpu) || convolution->input.type == VALUE_FP32));
}

static bool prepare(Gpu *gpu, Program *program, Step *step, Error *error) {
    ConvolutionKernel *kernel = NEW(ConvolutionKernel);
    *kernel = (ConvolutionKernel){.step = step, .convolution = describe(program, step)};
    step->kernel = kernel;
    Tuning tuning = program->options.deterministic ? TUNING_NONE : program->options.tuning;
    return choose_own_kernel(gpu, kernel, tuning, error) &&
           (!is_worth_cudnn(gpu, &kernel->convolution, tuning) ||
            challenge_with_cudnn(gpu, kernel, tuning, error));
}

static void discard(Gpu *gpu, Step *step) {
    kernel_free(gpu, step->kernel);
}

static bool launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    return kernel_launch(gpu, stream, step->kernel, error);
}

static const char *kernel_name(const Step *step) {
    const ConvolutionKernel *kernel = step->kernel;
    return kernel->runner == RUNS_OWN_KERNEL ? kernel->candidate.name
           : kernel->runner == RUNS_CUDNN    ? "cuDNN"
                                             : "cuDNN, fused";
}

const GpuOp convolution_ops[] = {
    {.op = &fused_convolution_op,
     .prepare = prepare,
     .discard = discard,
     .launch = launch,
     .kernel_name = kernel_name},
    {0},
};
