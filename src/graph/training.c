#include "graph/training.h"

#include <stdlib.h>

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

Node *graph_add_loss(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                     Tensor input) {
    Training *training = graph->training;
    graph_apply(graph, origin, op, settings,
                (Tensor[]){input, training->labels, training->progress}, 3,
                tensor_shape(graph, input));
    Node *node = &graph->nodes[graph->node_count - 1];
    node_add_output(node, (Tensor){training->costs.storage, training->costs.channels++, 1});
    Storage *costs = &graph->storages[training->costs.storage];
    costs->pitch = costs->shape.channels = training->costs.channels;
    return node;
}

void node_add_loss_parts(Graph *graph, Node *node, unsigned parts) {
    Training *training = graph->training;
    if (!training->part_costs)
        training->part_costs = graph_allocate(graph, sizeof(Tensor) * graph->origin_count);
    Tensor costs = graph_add_state(graph, 1, LOSS_PART_COUNT, NULL);
    training->part_costs[training->part_cost_count++] = costs;
    training->loss_parts |= parts;
    node_add_output(node, costs);
}
