#include "train/optimizer.h"

static UpdateRule rule_of(const NetSettings *net) {
    return (UpdateRule){.momentum = net->momentum,
                        .B1 = net->B1,
                        .B2 = net->B2,
                        .eps = net->eps,
                        .ema_alpha = net->ema_decay > 0 ? net->ema_decay : net->ema_alpha,
                        .adam = net->adam || net->adamw,
                        .decouples_decay = net->adamw != 0};
}

// stopbackward=n holds its own layer and all earlier ones until iteration n.
static int first_iteration_of(const Network *network, const Layer *layer) {
    const CommonSettings *keys = &layer->common;
    double first =
        fmax(keys->dont_update + 1.0, (double)keys->burnin_update * network->settings.burn_in);
    for (; layer < network->layers + network->layer_count; layer++)
        first = fmax(first, layer->common.stopbackward);
    return (int)fmin(first, INT_MAX);
}

static ParameterRule parameter_rule(const Network *network, const TrainedParameter *parameter) {
    const Layer *layer = &network->layers[parameter->origin->index];
    const CommonSettings *keys = &layer->common;
    bool is_weights = parameter->parameter->role == PARAMETER_WEIGHTS;
    return (ParameterRule){keys->learning_rate, is_weights ? network->settings.decay : 0,
                           is_weights ? keys->clip : 0, first_iteration_of(network, layer)};
}

static void add_update(Graph *graph, const ParameterGradient *bucket, int count) {
    Update *update = graph_allocate(graph, sizeof *update);
    *update = (Update){rule_of(&graph->network->settings), count,
                       graph_allocate(graph, sizeof(ParameterRule) * count)};
    Node *node = graph_add_node(graph, bucket[count - 1].parameter->origin, &update_op, update);
    node_add_input(node, graph->training->progress);
    for (int i = 0; i < count; i++) {
        const TrainedParameter *parameter = bucket[i].parameter;
        update->parameters[i] = parameter_rule(graph->network, parameter);
        node_add_input(node, bucket[i].gradient);
        node_add_input(node, parameter->values);
        node_add_input(node, parameter->moments);
        node_add_output(node, parameter->values);
        node_add_output(node, parameter->moments);
    }
}

void graph_add_optimizer(Graph *graph) {
    Training *training = graph->training;
    UpdateRule rule = rule_of(&graph->network->settings);
    int rows = average_row(&rule) + (rule.ema_alpha > 0);
    for (int i = 0; i < training->parameter_count; i++) {
        TrainedParameter *parameter = &training->parameters[i];
        if (parameter->learns)
            parameter->moments =
                graph_add_state(graph, rows, parameter_size(parameter->parameter), NULL);
    }
    training->use_gradients = add_update;
}
