// The entries in the table of GPU ops for convolutions whose weights change, and for the batch
// statistics that they help with.
#include "base/alloc.h"
#include "ops.h"
#include "ops/normalize.h"
#include "training/kernels.h"
#include "training/pass.h"

static bool is_pass(const Step *step) {
    const Op *op = step->node->op;
    return step->kernel && (op == &convolution_op || op == &convolution_input_gradient_op ||
                            op == &convolution_weight_gradient_op);
}

static Pass describe(const Step *step) {
    const View *inputs = step->inputs, *result = step->outputs;
    Window window = *(const Window *)step->settings;
    if (step->node->op == &convolution_op)
        return (Pass){step, PASS_FORWARD, .tensors = {inputs[0], *result, inputs[1].data, window}};
    if (step->node->op == &convolution_weight_gradient_op)
        return (Pass){step, PASS_WEIGHT_GRADIENT,
                      .tensors = {inputs[1], inputs[0], result->data, window}};
    return (Pass){step, PASS_INPUT_GRADIENT,
                  .tensors = {*result, inputs[0], inputs[1].data, window, accumulates(step->node)}};
}

// Each run packs its weights anew, so the programs for all sizes can use the same memory.
static bool borrow_constants(const Program *program, Pass *pass, size_t bytes) {
    const Program *lender = program->options.lender;
    ptrdiff_t index = pass->step - program->steps;
    if (!lender || index >= lender->graph->node_count || !is_pass(&lender->steps[index]))
        return false;
    const Pass *twin = lender->steps[index].kernel;
    pass->borrows_constants = twin->step->node->origin == pass->step->node->origin &&
                              twin->kind == pass->kind && twin->constants.bytes == bytes;
    if (pass->borrows_constants)
        pass->constants = twin->constants;
    return pass->borrows_constants;
}

static bool find_constants(Gpu *gpu, const Program *program, Pass *pass, Error *error) {
    size_t bytes = pass_constant_bytes(pass);
    if (bytes == 0 || borrow_constants(program, pass, bytes))
        return true;
    pass->constants = (Block){device_allocate(&gpu->device, MEMORY_DEVICE, bytes, error), bytes};
    GpuStream *stream = pass->constants.memory ? gpu_stream(gpu, 0, error) : NULL;
    // A convolution may read its constants before the work ahead of it has ended.
    return stream &&
           CUDA_OK(cudaMemsetAsync(pass->constants.memory, 0, bytes, stream->queue.stream),
                   error) &&
           gpu_finish(&gpu->device, 0, error);
}

// Nothing else uses the stream's workspace between two such steps.
static bool is_measured_next(const Program *program, const Step *step) {
    const Node *node = step->node, *next = node + 1;
    return node->op == &convolution_op && step + 1 < program->steps + program->graph->node_count &&
           next->op == &statistics_op && !next->on_host && next->stream == node->stream &&
           same_tensor(next->inputs[STATISTICS_INPUT], node->outputs[0]);
}

static bool prepare(Gpu *gpu, Program *program, Step *step, Error *error) {
    Pass *pass = NEW(Pass);
    *pass = describe(step);
    pass->deterministic = program->options.deterministic;
    pass->gives_moments = is_measured_next(program, step);
    step->kernel = pass;
    return find_constants(gpu, program, pass, error) &&
           choose_method(gpu, pass, program->options.tuning, error);
}

static void discard(Gpu *gpu, Step *step) {
    Pass *pass = step->kernel;
    cudnn_plan_free(&pass->plan);
    if (!pass->borrows_constants)
        device_release(&gpu->device, MEMORY_DEVICE, pass->constants.memory, pass->constants.bytes);
    free(pass);
}

static bool launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    return pass_launch(gpu, stream, step->kernel, error);
}

static const char *kernel_name(const Step *step) {
    return ((const Pass *)step->kernel)->method.name;
}

// The layouts are not known until the later steps have been prepared.
static bool prepare_packing(Gpu *gpu, Program *program, Step *step, Error *error) {
    (void)gpu, (void)error;
    step->kernel = program;
    return true;
}

static bool launch_packing(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    const Program *program = step->kernel;
    Packing *packings = NEW_ARRAY(Packing, program->graph->node_count);
    int count = 0;
    for (int i = 0; i < program->graph->node_count; i++)
        if (is_pass(&program->steps[i]))
            count += pass_packing(program->steps[i].kernel, &packings[count]);
    bool ok = CUDA_OK(launch_packings(stream->queue, packings, count), error);
    free(packings);
    return ok;
}

// Its kernel is the pass that gives it the moments, if there is one.
static bool prepare_statistics(Gpu *gpu, Program *program, Step *step, Error *error) {
    Pass *before = step > program->steps && is_pass(step - 1) ? step[-1].kernel : NULL;
    step->kernel = before && before->gives_moments ? before : NULL;
    const GpuStream *stream = gpu_stream(gpu, 0, error);
    return stream && gpu_reserve_workspace(gpu, step->node->stream,
                                           channel_sums_bytes(stream->queue, step), error);
}

static bool launch_batch_statistics(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    const Pass *before = step->kernel;
    return (before || CUDA_OK(launch_moments(stream->queue, &step->inputs[STATISTICS_INPUT],
                                             stream->workspace),
                              error)) &&
           CUDA_OK(launch_statistics(stream->queue, step, stream->workspace,
                                     before ? pass_moment_slices(before) : 0),
                   error);
}

#define PASS_FUNCTIONS                                                                             \
    .prepare = prepare, .discard = discard, .launch = launch, .kernel_name = kernel_name

const GpuOp trained_convolution_ops[] = {
    {.op = &convolution_op, PASS_FUNCTIONS},
    {.op = &convolution_input_gradient_op, PASS_FUNCTIONS},
    {.op = &convolution_weight_gradient_op, PASS_FUNCTIONS},
    {.op = &pack_weights_op, .prepare = prepare_packing, .launch = launch_packing},
    {.op = &statistics_op, .prepare = prepare_statistics, .launch = launch_batch_statistics},
    {0},
};
