#include "training/pass.h"

#include <stdio.h>

#include "base/alloc.h"

// A plan that wants more workspace is a fallback, since every stream may come to hold as much.
enum { ENGINES_TO_TIME = 6, ENGINES_TO_TRY = 12, MOST_WORKSPACE_BYTES = 64 << 20 };

static bool is_convolution(const Pass *pass) {
    const Window *window = &pass->tensors.window;
    return pass->kind == PASS_FORWARD ||
           (pass->kind == PASS_INPUT_GRADIENT && window->stride_x == 1 && window->stride_y == 1 &&
            window->padding < window->size);
}

// A transposed convolution runs from the output's gradient to the input's.
static Convolution describe(const Pass *pass, bool transposed) {
    const ConvolutionTensors *tensors = &pass->tensors;
    Convolution convolution = {.input = transposed ? tensors->output : tensors->input,
                               .outputs = {transposed ? tensors->input : tensors->output},
                               .window = tensors->window,
                               .shift = pass->constants.memory};
    convolution.filters = convolution.outputs[0].channels;
    if (transposed)
        convolution.window.padding = tensors->window.size - 1 - tensors->window.padding;
    if (tensors->accumulates)
        convolution.residual = tensors->input;
    return convolution;
}

static size_t shift_bytes(const Pass *pass) {
    int filters = max_int(pass->tensors.input.channels, pass->tensors.output.channels);
    return sizeof(float) * round_up(filters, SHIFT_PADDING);
}

static void *packed_weights(const Pass *pass) {
    return (char *)pass->constants.memory + shift_bytes(pass);
}

size_t pass_constant_bytes(const Pass *pass) {
    if (pass->kind == PASS_WEIGHT_GRADIENT)
        return 0;
    Convolution forward = describe(pass, false), own = describe(pass, pass->kind != PASS_FORWARD);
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
    bool transposed = is_own && pass->kind == PASS_INPUT_GRADIENT;
    *packing =
        (Packing){describe(pass, transposed), is_own ? method->candidate.layout : LAYOUT_BY_FILTER,
                  pass->tensors.weights, transposed};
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
    add_gradient_kernel(list, depthwise_weight_gradient(tensors, multiprocessors), false);
    if (has_features(&gpu->capabilities, FEATURE_WGMMA))
        add_gradient_kernel(list, hopper_weight_gradient(tensors, multiprocessors), false);
}

Methods list_methods(const Gpu *gpu, const Pass *pass, int kernels) {
    const ConvolutionTensors *tensors = &pass->tensors;
    int multiprocessors = gpu->capabilities.multiprocessors;
    Convolution own = describe(pass, pass->kind != PASS_FORWARD);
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

bool pass_use(Gpu *gpu, Pass *pass, const Method *method, bool *is_ready, Error *error) {
    int stream = pass->step->node->stream;
    cudnn_plan_free(&pass->plan);
    pass->method = *method;
    *is_ready = true;
    if (method->kind != METHOD_CUDNN)
        return gpu_reserve_workspace(gpu, stream, method->gradient.workspace_bytes, error);
    Error reason;
    *is_ready = gpu_cudnn_or_warn(gpu, true) &&
                build_pass_plan(gpu, pass, method->engine, &pass->plan, &reason) &&
                (method->is_fallback || pass->plan.workspace_bytes <= MOST_WORKSPACE_BYTES);
    return !*is_ready || (cudnn_open_stream(gpu, stream, error) &&
                          gpu_reserve_workspace(gpu, stream, pass_plan_workspace(pass), error));
}

bool pass_launch(Gpu *gpu, GpuStream *stream, const void *context, Error *error) {
    (void)gpu;
    const Pass *pass = context;
    const Method *method = &pass->method;
    if (method->kind == METHOD_GRADIENT_KERNEL)
        return CUDA_OK(method->gradient.launch(stream->queue, &pass->tensors, &method->gradient,
                                               stream->workspace),
                       error);
    Packing packing = {0};
    pass_packing(pass, &packing);
    if (method->kind == METHOD_CUDNN)
        return run_pass_plan(pass, stream, (void *)packing.convolution.weights, error);
    return CUDA_OK(
        method->candidate.launch(stream->queue, &packing.convolution, &method->candidate), error);
}
