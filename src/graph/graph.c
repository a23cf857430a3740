#include "graph/graph.h"

#include "base/alloc.h"
#include "graph/training.h"
#include "ops/connected.h"
#include "ops/convolutional.h"

Graph *graph_create(const Network *network, int batch) {
    Graph *graph = NEW(Graph);
    *graph = (Graph){.network = network, .batch = batch, .stream_count = 1};
    graph->input = graph_add_storage(
        graph, (Storage){.kind = STORAGE_INPUT, .batch = batch, .shape = network->input});
    return graph;
}

void graph_free(Graph *graph) {
    if (!graph)
        return;
    for (int i = 0; i < graph->node_count; i++)
        node_mark_removed(&graph->nodes[i]);
    for (int i = 0; i < graph->block_count; i++)
        free(graph->blocks[i]);
    free(graph->blocks);
    free(graph->nodes);
    free(graph->storages);
    free(graph->outputs);
    free(graph);
}

void *graph_allocate(Graph *graph, size_t bytes) {
    void *block = must_calloc(1, bytes);
    APPEND(graph->blocks, graph->block_count, block);
    return block;
}

Tensor graph_add_storage(Graph *graph, Storage storage) {
    storage.pitch = storage.shape.channels;
    APPEND(graph->storages, graph->storage_count, storage);
    return (Tensor){graph->storage_count - 1, 0, storage.shape.channels};
}

Tensor graph_add_tensor(Graph *graph, Shape shape) {
    return graph_add_storage(graph, (Storage){.batch = graph->batch, .shape = shape});
}

Tensor graph_add_state(Graph *graph, int rows, size_t count, float *values) {
    return graph_add_storage(graph, (Storage){.kind = STORAGE_STATE,
                                              .batch = rows,
                                              .shape = {(int)count, 1, 1},
                                              .values = values});
}

Tensor graph_parameter(Graph *graph, const Parameter *parameter) {
    if (graph->training)
        return training_parameter(graph->training, parameter);
    return graph_add_storage(graph, (Storage){.kind = STORAGE_STATE,
                                              .batch = parameter->rows,
                                              .shape = {parameter->channels, 1, parameter->taps},
                                              .values = parameter->values});
}

Node *graph_add_node(Graph *graph, const Layer *layer, const Op *op, const void *settings) {
    APPEND(graph->nodes, graph->node_count,
           (Node){.op = op, .settings = settings, .layer = layer, .last_layer = layer->index});
    return &graph->nodes[graph->node_count - 1];
}

void node_add_input(Node *node, Tensor tensor) {
    APPEND(node->inputs, node->input_count, tensor);
}

void node_add_output(Node *node, Tensor tensor) {
    APPEND(node->outputs, node->output_count, tensor);
}

Node *graph_add_writer(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                       const Tensor *inputs, int input_count, Tensor output) {
    Node *node = graph_add_node(graph, layer, op, settings);
    for (int i = 0; i < input_count; i++)
        node_add_input(node, inputs[i]);
    node_add_output(node, output);
    return node;
}

Tensor graph_apply(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                   const Tensor *inputs, int input_count, Shape output_shape) {
    Tensor output = graph_add_tensor(graph, output_shape);
    graph_add_writer(graph, layer, op, settings, inputs, input_count, output);
    return output;
}

void node_mark_removed(Node *node) {
    free(node->inputs);
    free(node->outputs);
    *node = (Node){0};
}

void graph_drop_removed(Graph *graph) {
    int kept = 0;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op)
            graph->nodes[kept++] = graph->nodes[i];
    graph->node_count = kept;
}

Shape tensor_shape(const Graph *graph, Tensor tensor) {
    Shape shape = graph->storages[tensor.storage].shape;
    shape.channels = tensor.channels;
    return shape;
}

bool tensor_is_whole(const Graph *graph, Tensor tensor) {
    return tensor.channels == graph->storages[tensor.storage].shape.channels;
}

size_t storage_bytes(const Storage *storage) {
    return (size_t)storage->batch * storage->shape.height * storage->shape.width * storage->pitch *
           value_size(storage->type);
}

View tensor_view(const Graph *graph, Tensor tensor, void *storage_data) {
    const Storage *storage = &graph->storages[tensor.storage];
    size_t offset = tensor.first_channel * value_size(storage->type);
    return (View){.data = storage_data ? (char *)storage_data + offset : NULL,
                  .type = storage->type,
                  .batch = storage->batch,
                  .height = storage->shape.height,
                  .width = storage->shape.width,
                  .channels = tensor.channels,
                  .pitch = storage->pitch};
}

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
    return tensor_size(graph, node->outputs[0]);
}

double node_bytes(const Graph *graph, const Node *node) {
    double values = 0;
    for (int i = 0; i < node_tensor_count(node); i++)
        values += tensor_size(graph, *node_tensor(node, i));
    return values * (double)value_size(graph->storages[node->outputs[0].storage].type);
}
