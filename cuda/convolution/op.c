// The fused convolution's entry in the table of GPU ops.
#include "base/alloc.h"
#include "convolution/kernel.h"
#include "ops.h"

static ConvolutionKernel *convolution_kernel(const Step *step) {
    return step->node->op == &fused_convolution_op ? step->kernel : NULL;
}

// The last writer of the step's input left its end in the cache, so the step starts there.
static bool runs_in_reverse(const Program *program, const Step *step) {
    for (const Step *earlier = step; earlier-- > program->steps;) {
        for (int i = 0; i < earlier->node->output_count; i++) {
            if (tensors_overlap(earlier->node->outputs[i], step->node->inputs[CONVOLUTION_INPUT])) {
                const ConvolutionKernel *writer = convolution_kernel(earlier);
                return !writer || !writer->convolution.reversed;
            }
        }
    }
    return false;
}

static int count_uses(const Graph *graph, int storage) {
    int count = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; i < node_tensor_count(node); i++)
            count += node_tensor(node, i)->storage == storage;
    return count;
}

// The first step, if only the second reads it. It can be put off until then, since the picture's
// memory is never used for anything else.
static ConvolutionKernel *find_stem(const Program *program, const Step *step) {
    const Graph *graph = program->graph;
    Tensor between = step->node->inputs[CONVOLUTION_INPUT];
    ConvolutionKernel *stem =
        step == &program->steps[1] ? convolution_kernel(program->steps) : NULL;
    return stem && stem->layout == LAYOUT_STEM &&
                   same_tensor(graph->nodes[0].outputs[0], between) &&
                   graph->storages[between.storage].kind == STORAGE_TRANSIENT &&
                   count_uses(graph, between.storage) == 2
               ? stem
               : NULL;
}

static void fuse_stem(const Gpu *gpu, const Program *program, ConvolutionKernel *kernel) {
    ConvolutionKernel *stem = find_stem(program, kernel->step);
    if (!stem)
        return;
    Convolution pair = kernel->convolution;
    pair.stem = &stem->convolution;
    pair.reversed = false;
    CandidateList list = list_candidates(&pair, &gpu->capabilities);
    stem->runs_in_reader = list.count > 0;
    if (stem->runs_in_reader)
        kernel->convolution = pair;
    free(list.items);
}

Convolution convolution_of(const Step *step) {
    const FusedConvolution *fused = step->settings;
    Convolution convolution = {.input = step->inputs[CONVOLUTION_INPUT],
                               .window = fused->window,
                               .activation = fused->activation,
                               .final_activation = fused->final_activation,
                               .int8 = fused->int8};
    for (int i = 0; i < step->node->output_count; i++) {
        convolution.outputs[i] = step->outputs[i];
        convolution.filters += step->outputs[i].channels;
    }
    if (has_residual(step->node))
        convolution.residual = step->inputs[CONVOLUTION_RESIDUAL];
    return convolution;
}

// Within these limits `mma` has a tiling on every card.
bool gpu_takes_int8(const Graph *graph, const Node *convolution) {
    enum { MOST_SIZE = 5, MOST_STRIDE = 2 };
    const FusedConvolution *fused = convolution->settings;
    const Window *window = &fused->window;
    Tensor input = convolution->inputs[CONVOLUTION_INPUT];
    return window->groups == 1 && window->dilation == 1 && window->size <= MOST_SIZE &&
           window->padding < window->size &&
           max_int(window->stride_x, window->stride_y) <= MOST_STRIDE &&
           tensor_is_aligned(input, MERGED_FILTER_MULTIPLE) &&
           graph->storages[input.storage].pitch % MERGED_FILTER_MULTIPLE == 0 &&
           (!has_residual(convolution) ||
            tensor_is_aligned(convolution->inputs[CONVOLUTION_RESIDUAL], MERGED_FILTER_MULTIPLE)) &&
           has_fast_activations(fused->activation, fused->final_activation);
}

static bool prepare(Gpu *gpu, Program *program, Step *step, Error *error) {
    ConvolutionKernel *kernel = NEW(ConvolutionKernel);
    *kernel = (ConvolutionKernel){.step = step, .convolution = convolution_of(step)};
    kernel->convolution.reversed = runs_in_reverse(program, step);
    step->kernel = kernel;
    fuse_stem(gpu, program, kernel);
    return kernel_choose(gpu, kernel, &program->options, error) &&
           (step == program->steps || !step[-1].node->may_run_next ||
            kernel_chain(gpu, step - 1, &program->options, error));
}

static void discard(Gpu *gpu, Step *step) {
    kernel_free(gpu, step->kernel);
}

static bool launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    return kernel_launch(gpu, stream, step->kernel, error);
}

static const char *kernel_name(const Step *step) {
    const ConvolutionKernel *kernel = step->kernel;
    return kernel->runs_in_reader   ? "in the next step"
           : kernel->runs_in_writer ? "in the step before"
                                    : kernel->candidate.name;
}

const GpuOp convolution_ops[] = {
    {.op = &fused_convolution_op,
     .prepare = prepare,
     .discard = discard,
     .launch = launch,
     .kernel_name = kernel_name},
    {0},
};
