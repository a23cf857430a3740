// A convolution's passes through cuDNN.
#include "training/pass.h"

enum { WORKSPACE_ALIGNMENT = 256 };

// cuDNN's quick engines want whole vectors. In a weight gradient the padding reaches only weights
// that do not exist.
static View with_padding(const Pass *pass, View view) {
    int vector = view_is_vectorized(&view) ? 8 : view.pitch == STEM_PITCH ? STEM_PITCH : 1;
    if (pass->kind == PASS_WEIGHT_GRADIENT && pass->tensors.window.groups == 1 &&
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
    ConvolutionTensors tensors = padded_tensors(pass);
    CudnnConvolution convolution = {.pass = pass->kind,
                                    .window = tensors.window,
                                    .input = tensors.input,
                                    .weights = typed_weights(pass, NULL),
                                    .output = tensors.output,
                                    .accumulates = tensors.accumulates,
                                    .tensor_cores = pass->step->node->precision != PRECISION_FP32,
                                    .deterministic = pass->deterministic};
    return cudnn_plan_build(plan, gpu, &convolution, engine, error);
}

// A weight gradient lies after the plan's own workspace, until it is widened to fp32.
static size_t gradient_offset(const Pass *pass) {
    return round_up_size(pass->plan.workspace_bytes, WORKSPACE_ALIGNMENT);
}

size_t pass_plan_workspace(const Pass *pass) {
    View weights = typed_weights(pass, NULL);
    size_t bytes = view_pixel_count(&weights) * weights.pitch * value_size(weights.type);
    return gradient_offset(pass) + (pass->kind == PASS_WEIGHT_GRADIENT ? bytes : 0);
}

bool run_pass_plan(const Pass *pass, GpuStream *stream, void *packed_weights, Error *error) {
    bool writes_weights = pass->kind == PASS_WEIGHT_GRADIENT;
    View weights = typed_weights(
        pass, writes_weights ? (char *)stream->workspace + gradient_offset(pass) : packed_weights);
    View widened = weights_view(&pass->tensors);
    void *operands[] = {pass->tensors.input.data, weights.data, pass->tensors.output.data};
    return cudnn_plan_run(&pass->plan, stream, operands, 3, error) &&
           (!writes_weights ||
            CUDA_OK(launch_add_slices(stream->queue, &weights, 1, &widened), error));
}
