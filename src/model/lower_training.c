// The parameters, labels and costs that a graph needs to train.
#include "model/lower.h"

#include "base/alloc.h"

// A gradient bucket is full at this many values: few enough that the update overlaps
// the backward pass, and enough that it takes few launches.
enum { BUCKET_VALUES = 1 << 22 };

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
                layer->origin, parameter, graph_parameter(graph, parameter),
                .learns = !rolls && i >= first_learner && !layer->common.onlyforward};
        }
    }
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
