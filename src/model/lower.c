#include "model/lower.h"

#include "base/alloc.h"
#include "ops/head_kinds.h"

static Tensor output_of(const Graph *graph, int layer_index) {
    return layer_index == NETWORK_INPUT ? graph->input : graph->layer_outputs[layer_index];
}

static Tensor lower_layer(Graph *graph, const Layer *layer) {
    Tensor *inputs = NEW_ARRAY(Tensor, layer->input_count + layer->parameter_count);
    int count = 0;
    for (int i = 0; i < layer->input_count; i++)
        inputs[count++] = output_of(graph, layer->inputs[i]);
    if (graph->training && layer->head && head_kinds[layer->head->kind].add_loss)
        head_kinds[layer->head->kind].add_loss(graph, layer, inputs);
    Tensor output;
    if (layer->kind->lower) {
        output = layer->kind->lower(graph, layer, inputs);
    } else {
        for (int i = 0; i < layer->parameter_count; i++)
            inputs[count++] = graph_parameter(graph, &layer->parameters[i]);
        output = graph_apply(graph, layer->origin, layer->kind->op, layer->settings, inputs, count,
                             layer->shape);
    }
    free(inputs);
    return output;
}

static void add_output(Graph *graph, Tensor tensor, const Layer *layer, const Head *head) {
    Storage *storage = &graph->storages[tensor.storage];
    if (storage->kind == STORAGE_TRANSIENT && !graph->training)
        storage->kind = STORAGE_OUTPUT;
    APPEND(graph->outputs, graph->output_count, (GraphOutput){tensor, layer->origin, head});
}

static Graph *lower_layers(Graph *graph, const int *kept_layers, int kept_count) {
    const Network *network = graph->network;
    graph->layer_outputs = NEW_ARRAY(Tensor, network->layer_count);
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        graph->layer_outputs[i] = lower_layer(graph, layer);
        for (int j = 0; layer->head && j < layer->input_count; j++)
            add_output(graph, output_of(graph, layer->inputs[j]), layer, layer->head);
    }
    int last = network->layer_count - 1;
    if (graph->output_count == 0)
        add_output(graph, output_of(graph, last), &network->layers[last], NULL);
    for (int i = 0; i < kept_count; i++)
        add_output(graph, output_of(graph, kept_layers[i]), &network->layers[kept_layers[i]], NULL);
    free(graph->layer_outputs);
    graph->layer_outputs = NULL;
    return graph;
}

Graph *graph_for_network(const Network *network, int batch) {
    Graph *graph = graph_create(network->input, batch);
    graph->network = network;
    graph->name = network->cfg->path;
    graph->origins = network->origins;
    graph->origin_count = network->layer_count;
    graph->messages_given = network->messages_given;
    return graph;
}

Graph *graph_lower(const Network *network, int batch, const int *kept_layers, int kept_count) {
    return lower_layers(graph_for_network(network, batch), kept_layers, kept_count);
}

Graph *graph_lower_training(const Network *network, int batch) {
    Graph *graph = graph_for_network(network, batch);
    graph_begin_training(graph);
    return lower_layers(graph, NULL, 0);
}
