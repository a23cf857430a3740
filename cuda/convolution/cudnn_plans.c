// A convolution as cuDNN's graph: alone, or fused with its shift, activations and residual.
#include "convolution/kernel.h"

enum { MOST_ENGINES = 8, MOST_WORKSPACE_BYTES = 32 << 20 };

// A function of one or two tensors, which is added once it is known what it writes.
typedef struct {
    CudnnGraph *graph;
    const View *shape;
    cudnnPointwiseMode_t mode;
    Descriptor x, b;
} Chain;

static Descriptor end_chain(const Chain *chain, Descriptor result) {
    cudnn_pointwise(chain->graph, chain->mode, 0.1F, chain->x, chain->b, result);
    return result;
}

// Returns the value that the new function is applied to.
static Descriptor extend(Chain *chain, cudnnPointwiseMode_t mode, Descriptor b) {
    chain->x = end_chain(chain, cudnn_virtual(chain->graph, chain->shape));
    chain->mode = mode;
    chain->b = b;
    return chain->x;
}

// Plain relu is left out, because cuDNN's turns a NaN into 0.
static bool add_activation(Chain *chain, Activation activation) {
    switch (activation) {
    case ACTIVATION_LINEAR: return true;
    case ACTIVATION_LEAKY: extend(chain, CUDNN_POINTWISE_RELU_FWD, NULL); return true;
    case ACTIVATION_SWISH: extend(chain, CUDNN_POINTWISE_SWISH_FWD, NULL); return true;
    case ACTIVATION_LOGISTIC: extend(chain, CUDNN_POINTWISE_SIGMOID_FWD, NULL); return true;
    case ACTIVATION_MISH: {
        Descriptor x = extend(chain, CUDNN_POINTWISE_SOFTPLUS_FWD, NULL);
        extend(chain, CUDNN_POINTWISE_TANH_FWD, NULL);
        extend(chain, CUDNN_POINTWISE_MUL, x);
        return true;
    }
    default:
        return FAIL(chain->graph->error, "cuDNN does not fuse %s", activation_names[activation]);
    }
}

static bool describe_epilogue(CudnnGraph *graph, const Convolution *convolution, Descriptor sums,
                              Descriptor output) {
    int filters = convolution->filters;
    View shift = {NULL, VALUE_FP32, 1, 1, 1, filters, filters};
    Chain chain = {graph, &convolution->outputs[0], CUDNN_POINTWISE_ADD, sums,
                   cudnn_operand(graph, &shift)};
    if (!add_activation(&chain, convolution->activation))
        return false;
    if (convolution->residual.data)
        extend(&chain, CUDNN_POINTWISE_ADD, cudnn_operand(graph, &convolution->residual));
    if (!add_activation(&chain, convolution->final_activation))
        return false;
    end_chain(&chain, output);
    return true;
}

// The operands are in the order that kernel_launch gives them.
static bool describe(CudnnGraph *graph, const Convolution *convolution, Runner runner) {
    const View *input = &convolution->input, *output = &convolution->outputs[0];
    int size = convolution->window.size, channels = channels_per_group(convolution);
    if (convolution->outputs[1].data)
        return FAIL(graph->error, "cuDNN writes one output");
    CudnnConvolution operation = {
        .pass = CUDNN_FORWARD, .window = convolution->window, .input = input, .output = output};
    operation.x = cudnn_operand(graph, input);
    operation.w = cudnn_operand(
        graph, &(View){NULL, input->type, convolution->filters, size, size, channels, channels});
    Descriptor result = cudnn_operand(graph, output);
    operation.y = runner == RUNS_CUDNN_FUSED ? cudnn_virtual(graph, output) : result;
    cudnn_convolve(graph, &operation);
    return runner != RUNS_CUDNN_FUSED || describe_epilogue(graph, convolution, operation.y, result);
}

int build_cudnn_plans(Gpu *gpu, const ConvolutionKernel *kernel, Runner runner, CudnnPlan *plans,
                      int most, Error *error) {
    cudnnHandle_t handle = gpu_cudnn(gpu, 0, error);
    if (!handle)
        return 0;
    CudnnGraph graph = {.error = error};
    Descriptor engines[MOST_ENGINES];
    EngineRules rules = {.tensor_cores = kernel->step->node->precision != PRECISION_FP32,
                         .deterministic = true};
    int offered = describe(&graph, &kernel->convolution, runner)
                      ? cudnn_graph_engines(&graph, handle, rules, engines, MOST_ENGINES)
                      : 0;
    int count = 0;
    for (int i = 0; i < offered && count < most; i++) {
        if (!cudnn_plan_build(&plans[count], handle, engines[i], error))
            continue;
        if (plans[count].workspace_bytes <= MOST_WORKSPACE_BYTES)
            count++;
        else
            cudnn_plan_free(&plans[count]);
    }
    cudnn_graph_free(&graph);
    return count;
}
