#include "training/pass.h"

#include <stdio.h>

#include "base/alloc.h"
#include "convolution/filter_constants.h"
#include "training/kernels.h"

// A plan that wants more workspace is a fallback, since every stream may come to hold as much.
enum { ENGINES_TO_TIME = 6, ENGINES_TO_TRY = 12, MOST_WORKSPACE_BYTES = 64 << 20 };

// Each pair of the input's pixels is then one pixel of an output.
static bool has_phases(const Pass *pass) {
    const View *input = &pass->tensors.input;
    const Window *window = &pass->tensors.window;
    return pass->kind == PASS_INPUT_GRADIENT && !pass->tensors.accumulates &&
           memcmp(window, &(Window){3, 2, 2, 1, 1, 1}, sizeof *window) == 0 &&
           input->type != VALUE_FP32 && view_is_vectorized(input) &&
           input->pitch == input->channels && input->width % 2 == 0 && input->height % 2 == 0;
}

// Three of four products are then with zeros, but cuDNN's fp32 engines can be far slower still.
static bool spreads_input(const Pass *pass) {
    const Window *window = &pass->tensors.window;
    return pass->kind == PASS_INPUT_GRADIENT && pass->tensors.input.type == VALUE_FP32 &&
           window->stride_x == 2 && window->stride_y == 2 && window->dilation == 1 &&
           window->groups == 1 && window->padding < window->size;
}

static bool is_convolution(const Pass *pass) {
    const Window *window = &pass->tensors.window;
    return pass->kind == PASS_FORWARD || has_phases(pass) || spreads_input(pass) ||
           (pass->kind == PASS_INPUT_GRADIENT && window->stride_x == 1 && window->stride_y == 1 &&
            window->padding < window->size);
}

static Arrangement own_arrangement(const Pass *pass) {
    return pass->kind == PASS_FORWARD ? WEIGHTS_AS_THEY_ARE
           : has_phases(pass)         ? WEIGHTS_BY_PHASE
                                      : WEIGHTS_TRANSPOSED;
}

// The even lines of the input's gradient are one output, and the odd ones the other.
static void split_by_phase(Convolution *convolution) {
    View *even = &convolution->outputs[0], *odd = &convolution->outputs[1];
    size_t line_bytes = value_size(even->type) * even->width * even->pitch;
    even->width /= 2, even->height /= 2, even->channels *= 2, even->pitch *= 2;
    *odd = *even;
    odd->data = (char *)even->data + line_bytes;
    convolution->filters *= 4;
    convolution->window = (Window){2, 1, 1, 1, 0, 1};
    convolution->skips_lines = true;
}

// A transposed convolution runs from the output's gradient to the input's.
static Convolution describe(const Pass *pass, Arrangement arrangement) {
    const ConvolutionTensors *tensors = &pass->tensors;
    bool transposed = arrangement != WEIGHTS_AS_THEY_ARE;
    Convolution convolution = {.input = transposed ? tensors->output : tensors->input,
                               .outputs = {transposed ? tensors->input : tensors->output},
                               .window = tensors->window,
                               .shift = pass->constants.memory};
    convolution.filters = convolution.outputs[0].channels;
    if (transposed)
        convolution.window.padding = tensors->window.size - 1 - tensors->window.padding;
    convolution.spreads_input = transposed && spreads_input(pass);
    if (convolution.spreads_input)
        convolution.window.stride_x = convolution.window.stride_y = 1;
    if (arrangement == WEIGHTS_BY_PHASE)
        split_by_phase(&convolution);
    if (tensors->accumulates)
        convolution.residual = tensors->input;
    return convolution;
}

static size_t shift_bytes(const Pass *pass) {
    Convolution own = describe(pass, own_arrangement(pass));
    return filter_constant_bytes(&own);
}

static void *packed_weights(const Pass *pass) {
    return (char *)pass->constants.memory + shift_bytes(pass);
}

size_t pass_constant_bytes(const Pass *pass) {
    if (pass->kind == PASS_WEIGHT_GRADIENT)
        return 0;
    Convolution forward = describe(pass, WEIGHTS_AS_THEY_ARE),
                own = describe(pass, own_arrangement(pass));
    size_t bytes = packed_weight_bytes(&forward, LAYOUT_BY_FILTER);
    for (int layout = 0; layout < LAYOUT_COUNT; layout++)
        bytes = max_size(bytes, packed_weight_bytes(&own, (WeightLayout)layout));
    return shift_bytes(pass) + bytes;
}

bool pass_packing(const Pass *pass, Packing *packing) {
    const Method *method = &pass->method;
    if (pass->kind == PASS_WEIGHT_GRADIENT || method->kind == METHOD_GRADIENT_KERNEL)
        return false;
    bool is_own = method->kind == METHOD_FORWARD_KERNEL;
    Arrangement arrangement = is_own ? own_arrangement(pass) : WEIGHTS_AS_THEY_ARE;
    *packing =
        (Packing){describe(pass, arrangement), is_own ? method->candidate.layout : LAYOUT_BY_FILTER,
                  pass->tensors.weights, arrangement};
    packing->convolution.weights = packed_weights(pass);
    return true;
}

static void add_method(Methods *list, Method method, const char *name) {
    snprintf(method.name, sizeof method.name, "%s", name);
    APPEND(list->items, list->count, method);
}

static void add_gradient_kernel(Methods *list, GradientKernel kernel, bool is_fallback) {
    if (kernel.launch)
        add_method(list,
                   (Method){.kind = METHOD_GRADIENT_KERNEL,
                            .gradient = kernel,
                            .is_fallback = is_fallback},
                   kernel.name);
}

static void add_engines(Methods *list, int count, bool are_fallbacks) {
    for (int engine = 0; engine < count; engine++) {
        char name[32];
        snprintf(name, sizeof name, "cuDNN %d%s", engine, are_fallbacks ? ", large" : "");
        add_method(list,
                   (Method){.kind = METHOD_CUDNN, .engine = engine, .is_fallback = are_fallbacks},
                   name);
    }
}

// Those without tensor cores are the fallbacks.
static void add_forward_kernels(Methods *list, CandidateList candidates, int most, bool fallbacks) {
    for (int i = 0; i < min_int(candidates.count, most); i++)
        if (isfinite(candidates.items[i].estimate) != fallbacks)
            add_method(list,
                       (Method){.kind = METHOD_FORWARD_KERNEL,
                                .candidate = candidates.items[i],
                                .is_fallback = fallbacks},
                       candidates.items[i].name);
}

static void add_special_kernels(Methods *list, const Gpu *gpu, const Pass *pass) {
    const ConvolutionTensors *tensors = &pass->tensors;
    int multiprocessors = gpu->capabilities.multiprocessors;
    if (pass->kind == PASS_INPUT_GRADIENT && !is_convolution(pass))
        add_gradient_kernel(list, depthwise_input_gradient(tensors), false);
    if (pass->kind != PASS_WEIGHT_GRADIENT)
        return;
    if (has_features(&gpu->capabilities, FEATURE_MMA))
        add_gradient_kernel(list, stem_weight_gradient(tensors, multiprocessors), false);
    add_gradient_kernel(list, fp32_weight_gradient(tensors, multiprocessors), false);
    add_gradient_kernel(list, depthwise_weight_gradient(tensors, multiprocessors), false);
    if (has_features(&gpu->capabilities, FEATURE_WGMMA))
        add_gradient_kernel(list, hopper_weight_gradient(tensors, multiprocessors), false);
}

Methods list_methods(const Gpu *gpu, const Pass *pass, int kernels) {
    const ConvolutionTensors *tensors = &pass->tensors;
    int multiprocessors = gpu->capabilities.multiprocessors;
    Convolution own = describe(pass, own_arrangement(pass));
    CandidateList candidates =
        is_convolution(pass) ? list_candidates(&own, &gpu->capabilities) : (CandidateList){0};
    Methods list = {0};
    add_special_kernels(&list, gpu, pass);
    // Timing cuDNN on the many shapes of a depthwise network would hold up the start for long.
    bool is_depthwise =
        tensors->window.groups > 1 && tensors->window.groups == tensors->input.channels;
    bool own_lead = has_features(&gpu->capabilities, FEATURE_ASYNC_COPY) || is_depthwise;
    if (!own_lead)
        add_engines(&list, ENGINES_TO_TIME, false);
    add_forward_kernels(&list, candidates, kernels, false);
    if (own_lead && !(is_depthwise && list.count))
        add_engines(&list, ENGINES_TO_TIME, false);
    add_engines(&list, ENGINES_TO_TRY, true);
    add_forward_kernels(&list, candidates, kernels, true);
    if (pass->kind != PASS_FORWARD)
        add_gradient_kernel(&list,
                            pass->kind == PASS_INPUT_GRADIENT
                                ? direct_input_gradient()
                                : direct_weight_gradient(tensors, multiprocessors),
                            true);
    free(candidates.items);
    return list;
}

int pass_moment_slices(const Pass *pass) {
    return pass->gives_moments ? pass->method.candidate.moment_slices : 0;
}

static bool reserve_moments(Gpu *gpu, const Pass *pass, Error *error) {
    const GpuStream *stream = gpu_stream(gpu, 0, error);
    return stream &&
           gpu_reserve_workspace(
               gpu, pass->step->node->stream,
               moment_bytes(stream->queue, &pass->tensors.output, pass_moment_slices(pass)), error);
}

bool pass_use(Gpu *gpu, Pass *pass, const Method *method, bool *is_ready, Error *error) {
    int stream = pass->step->node->stream;
    cudnn_plan_free(&pass->plan);
    pass->method = *method;
    *is_ready = true;
    if (pass->gives_moments && !reserve_moments(gpu, pass, error))
        return false;
    if (method->kind != METHOD_CUDNN)
        return gpu_reserve_workspace(gpu, stream, method->gradient.workspace_bytes, error);
    Error reason;
    *is_ready = gpu_cudnn_or_warn(gpu, true) &&
                build_pass_plan(gpu, pass, method->engine, &pass->plan, &reason) &&
                (method->is_fallback || pass->plan.workspace_bytes <= MOST_WORKSPACE_BYTES);
    return !*is_ready || (cudnn_open_stream(gpu, stream, error) &&
                          gpu_reserve_workspace(gpu, stream, pass_plan_workspace(pass), error));
}

static bool launch_method(GpuStream *stream, const Pass *pass, Error *error) {
    const Method *method = &pass->method;
    if (method->kind == METHOD_GRADIENT_KERNEL)
        return CUDA_OK(method->gradient.launch(stream->queue, &pass->tensors, &method->gradient,
                                               stream->workspace),
                       error);
    Packing packing = {0};
    pass_packing(pass, &packing);
    if (method->kind == METHOD_CUDNN)
        return run_pass_plan(pass, stream, (void *)packing.convolution.weights, error);
    packing.convolution.moments = pass_moment_slices(pass) ? stream->workspace : NULL;
    return CUDA_OK(
        method->candidate.launch(stream->queue, &packing.convolution, &method->candidate), error);
}

bool pass_launch(Gpu *gpu, GpuStream *stream, const void *context, Error *error) {
    (void)gpu;
    const Pass *pass = context;
    return launch_method(stream, pass, error) &&
           (!pass->gives_moments || pass_moment_slices(pass) ||
            CUDA_OK(launch_moments(stream->queue, &pass->tensors.output, stream->workspace),
                    error));
}
