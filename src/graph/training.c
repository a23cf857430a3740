#include "graph/training.h"

#include "base/alloc.h"
#include "ops/yolo.h"

// Gradients are handed over once they have this many values: few enough that the update overlaps
// the backward pass, and enough that it takes few launches.
enum { BUCKET_VALUES = 1 << 22 };

// `values` belongs to one of the training's parameters, which lie in order.
static int compare_parameters(const void *values, const void *item) {
    const float *own = ((const TrainedParameter *)item)->parameter->values;
    return ((const float *)values > own) - ((const float *)values < own);
}

Tensor training_parameter(const Training *training, const Parameter *parameter) {
    const TrainedParameter *found =
        bsearch(parameter->values, training->parameters, (size_t)training->parameter_count,
                sizeof *found, compare_parameters);
    return found->values;
}

int network_frozen_layers(const Network *network) {
    int count = network->layer_count;
    while (count > 0 && network->layers[count - 1].common.stopbackward != 1)
        count--;
    return count;
}

static void add_parameters(Graph *graph, Training *training) {
    const Network *network = graph->network;
    int first_learner = training->frozen_layers = network_frozen_layers(network);
    for (int i = first_learner; i < network->layer_count; i++)
        if (network->layers[i].common.train_only_bn)
            first_learner = i + 1;
    training->parameters = graph_allocate(graph, sizeof(TrainedParameter) * MAX_LAYER_PARAMETERS *
                                                     network->layer_count);
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        for (int j = 0; j < layer->parameter_count; j++) {
            const Parameter *parameter = &layer->parameters[j];
            bool rolls = parameter->role == PARAMETER_MEAN || parameter->role == PARAMETER_VARIANCE;
            training->parameters[training->parameter_count++] = (TrainedParameter){
                layer, parameter, graph_parameter(graph, parameter),
                .learns = !rolls && i >= first_learner && !layer->common.onlyforward};
        }
    }
}

int network_box_limit(const Network *network) {
    const Layer *last = network_last_head(network);
    return last ? ((const YoloSettings *)last->settings)->max : 0;
}

void graph_begin_training(Graph *graph) {
    const Network *network = graph->network;
    Training *training = graph_allocate(graph, sizeof *training);
    int box_limit = network_box_limit(network);
    training->progress = graph_add_state(graph, 1, sizeof(Progress) / sizeof(float), NULL);
    training->labels =
        graph_add_state(graph, graph->batch,
                        box_limit ? (box_limit + 1) * sizeof(Truth) / sizeof(float)
                                  : shape_size(network_shape(network, network->layer_count - 1)),
                        NULL);
    training->costs = graph_add_state(graph, 1, 0, NULL);
    training->bucket_values = BUCKET_VALUES;
    add_parameters(graph, training);
    graph->training = training;
}

Node *graph_add_loss(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                     Tensor input) {
    Training *training = graph->training;
    graph_apply(graph, layer, op, settings, (Tensor[]){input, training->labels, training->progress},
                3, tensor_shape(graph, input));
    Node *node = &graph->nodes[graph->node_count - 1];
    node_add_output(node, (Tensor){training->costs.storage, training->costs.channels++, 1});
    Storage *costs = &graph->storages[training->costs.storage];
    costs->pitch = costs->shape.channels = training->costs.channels;
    return node;
}
