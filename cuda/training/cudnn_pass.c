// A convolution's passes through cuDNN.
#include "training/pass.h"

enum { MOST_ENGINES = 16, WORKSPACE_ALIGNMENT = 256 };

// cuDNN's quick engines want whole vectors. In a weight gradient the padding reaches only weights
// that do not exist.
static View with_padding(const Pass *pass, View view) {
    int vector = view_is_vectorized(&view) ? 8 : view.pitch == STEM_PITCH ? STEM_PITCH : 1;
    if (pass->kind == CUDNN_WEIGHT_GRADIENT && pass->tensors.window.groups == 1 &&
        (uintptr_t)view.data % (vector * value_size(view.type)) == 0)
        view.channels = round_up(view.channels, vector);
    return view;
}

static ConvolutionTensors padded_tensors(const Pass *pass) {
    ConvolutionTensors tensors = pass->tensors;
    tensors.input = with_padding(pass, tensors.input);
    tensors.output = with_padding(pass, tensors.output);
    return tensors;
}

// The weights or their gradient, which cuDNN has in the type of the other two tensors.
static View typed_weights(const Pass *pass, void *data) {
    ConvolutionTensors tensors = padded_tensors(pass);
    View weights = weights_view(&tensors);
    weights.data = data;
    weights.type = tensors.input.type;
    return weights;
}

bool build_pass_plan(Gpu *gpu, const Pass *pass, int engine, CudnnPlan *plan, Error *error) {
    cudnnHandle_t handle = gpu_cudnn(gpu, 0, error);
    if (!handle)
        return false;
    ConvolutionTensors tensors = padded_tensors(pass);
    View weights = typed_weights(pass, NULL);
    CudnnGraph graph = {.error = error};
    CudnnConvolution operation = {pass->kind, tensors.window, &tensors.input, &tensors.output,
                                  .accumulate = tensors.accumulates};
    operation.x = cudnn_operand(&graph, &tensors.input);
    operation.w = cudnn_operand(&graph, &weights);
    operation.y = cudnn_operand(&graph, &tensors.output);
    cudnn_convolve(&graph, &operation);
    Descriptor engines[MOST_ENGINES];
    EngineRules rules = {pass->step->node->precision != PRECISION_FP32, pass->deterministic};
    bool ok = cudnn_graph_engines(&graph, handle, rules, engines,
                                  min_int(engine + 1, MOST_ENGINES)) > engine &&
              cudnn_plan_build(plan, handle, engines[engine], error);
    cudnn_graph_free(&graph);
    return ok;
}

// A weight gradient lies after the plan's own workspace, until it is widened to fp32.
static size_t gradient_offset(const Pass *pass) {
    return round_up_size(pass->plan.workspace_bytes, WORKSPACE_ALIGNMENT);
}

size_t pass_plan_workspace(const Pass *pass) {
    View weights = typed_weights(pass, NULL);
    size_t bytes = view_pixel_count(&weights) * weights.pitch * value_size(weights.type);
    return gradient_offset(pass) + (pass->kind == CUDNN_WEIGHT_GRADIENT ? bytes : 0);
}

bool run_pass_plan(const Pass *pass, GpuStream *stream, void *packed_weights, Error *error) {
    bool writes_weights = pass->kind == CUDNN_WEIGHT_GRADIENT;
    View weights = typed_weights(
        pass, writes_weights ? (char *)stream->workspace + gradient_offset(pass) : packed_weights);
    View widened = weights_view(&pass->tensors);
    void *operands[] = {pass->tensors.input.data, weights.data, pass->tensors.output.data};
    return cudnn_plan_run(&pass->plan, stream, operands, 3, error) &&
           (!writes_weights ||
            CUDA_OK(launch_add_slices(stream->queue, &weights, 1, &widened), error));
}
