#include "ops/cost.h"

#include "ops/layers.h"

static void run_loss(const Step *step) {
    compute_loss(step, cost_loss);
}

const Op cost_loss_op = {
    .name = "cost loss", .run = run_loss, .is_loss = true, .prefers_fp32 = true};

bool layer_has_targets(const Graph *graph, const Layer *layer) {
    return graph->training && network_class_count(layer->network) == 0 &&
           shape_size(layer->shape) == (size_t)graph->training->labels.channels;
}

static const char *const types[] = {"sse", "masked", "smooth", NULL};

static const Key keys[] = {
    CHOICE_KEY(CostSettings, type, "sse", types),
    FLOAT_KEY(CostSettings, scale, "1", 0, NO_LIMIT),
    OMITTED_KEY("ratio"),
    {0},
};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    if (layer_has_targets(graph, layer))
        graph_add_loss(graph, layer->origin, &cost_loss_op, layer->settings, inputs[0]);
    return inputs[0];
}

const LayerKind cost_layer = {
    .name = "cost", .keys = keys, .settings_size = sizeof(CostSettings), .lower = lower};
