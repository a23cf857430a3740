// A convolution as cuDNN's graph: alone, or fused with its shift, activations and residual.
#include "cudnn/graph.h"

enum { MOST_ENGINES = 16 };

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

// Operands are created in the order that cudnn_plan_run takes them.
static bool describe(CudnnGraph *graph, const CudnnConvolution *convolution) {
    Descriptor input = cudnn_operand(graph, &convolution->input);
    Descriptor weights = cudnn_operand(graph, &convolution->weights);
    Descriptor output = cudnn_operand(graph, &convolution->output);
    Descriptor sums = convolution->epilogue ? cudnn_virtual(graph, &convolution->output) : output;
    cudnn_convolve(graph, convolution, input, weights, sums);
    return !convolution->epilogue || describe_epilogue(graph, convolution->epilogue, sums, output);
}

bool cudnn_plan_build(CudnnPlan *plan, Gpu *gpu, const CudnnConvolution *convolution, int engine,
                      Error *error) {
    cudnnHandle_t handle = cudnn_handle(gpu, 0, error);
    if (!handle)
        return false;
    CudnnGraph graph = {.error = error};
    Descriptor engines[MOST_ENGINES];
    int wanted = min_int(engine + 1, MOST_ENGINES);
    bool ok = describe(&graph, convolution) &&
              cudnn_graph_engines(&graph, handle, convolution, engines, wanted) > engine &&
              cudnn_plan_of_engine(plan, handle, engines[engine], error);
    cudnn_graph_free(&graph);
    return ok;
}
