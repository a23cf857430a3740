#include "ops/flops.h"

#include "ops/attention.h"
#include "ops/connected.h"
#include "ops/convolutional.h"

static double tensor_size(const Graph *graph, Tensor tensor) {
    return (double)graph->storages[tensor.storage].batch *
           (double)shape_size(tensor_shape(graph, tensor));
}

static double convolution_flops(const Graph *graph, Tensor output, Tensor weights) {
    return 2 * tensor_size(graph, output) / output.channels * tensor_size(graph, weights);
}

// A connected layer counts as a convolution of one pixel.
double node_flops(const Graph *graph, const Node *node) {
    if (node->op == &convolution_op || node->op == &fused_convolution_op ||
        node->op == &connected_op)
        return convolution_flops(graph, node->outputs[0], node->inputs[CONVOLUTION_WEIGHTS]);
    if (node->op == &convolution_input_gradient_op || node->op == &connected_input_gradient_op)
        return convolution_flops(graph, node->inputs[0], node->inputs[CONVOLUTION_WEIGHTS]);
    if (node->op == &convolution_weight_gradient_op || node->op == &connected_weight_gradient_op)
        return convolution_flops(graph, node->inputs[0], node->outputs[0]);
    if (node->op == &attention_op)
        return graph->batch * attention_flops(node->settings, tensor_shape(graph, node->inputs[0]));
    return tensor_size(graph, node->outputs[0]);
}

double node_bytes(const Graph *graph, const Node *node) {
    double values = 0;
    for (int i = 0; i < node_tensor_count(node); i++)
        values += tensor_size(graph, *node_tensor(node, i));
    return values * (double)value_size(graph->storages[node->outputs[0].storage].type);
}
