#include "graph/graph.h"

#include "base/alloc.h"
#include "graph/training.h"

void graph_start_nodes(Graph *graph) {
    graph->nodes = must_grow(NULL, 0, sizeof(Node));
    graph->node_count = 0;
}

Graph *graph_create(Shape input, int batch) {
    Graph *graph = NEW(Graph);
    *graph = (Graph){.batch = batch, .stream_count = 1};
    graph_start_nodes(graph);
    graph->input =
        graph_add_storage(graph, (Storage){.kind = STORAGE_INPUT, .batch = batch, .shape = input});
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

bool graph_names_streams(const Graph *graph) {
    for (int i = 0; i < graph->origin_count; i++)
        if (graph->origins[i].stream >= 0)
            return true;
    return false;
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

Node *graph_add_node(Graph *graph, const Origin *origin, const Op *op, const void *settings) {
    APPEND(graph->nodes, graph->node_count,
           (Node){.op = op, .settings = settings, .origin = origin, .last_layer = origin->index});
    return &graph->nodes[graph->node_count - 1];
}

void node_add_input(Node *node, Tensor tensor) {
    APPEND(node->inputs, node->input_count, tensor);
}

void node_add_output(Node *node, Tensor tensor) {
    APPEND(node->outputs, node->output_count, tensor);
}

Node *graph_add_writer(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                       const Tensor *inputs, int input_count, Tensor output) {
    Node *node = graph_add_node(graph, origin, op, settings);
    for (int i = 0; i < input_count; i++)
        node_add_input(node, inputs[i]);
    node_add_output(node, output);
    return node;
}

Tensor graph_apply(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                   const Tensor *inputs, int input_count, Shape output_shape) {
    Tensor output = graph_add_tensor(graph, output_shape);
    graph_add_writer(graph, origin, op, settings, inputs, input_count, output);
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
