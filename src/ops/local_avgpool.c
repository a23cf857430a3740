#include "ops/local_avgpool.h"

#include "graph/tape.h"
#include "ops/layers.h"

static void run_local_avgpool(const Step *step) {
    compute_elements(step, window_mean);
}

static void run_gradient(const Step *step) {
    compute_elements(step, window_mean_gradient);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &local_avgpool_gradient_op, gradient);
}

const Op local_avgpool_op = {
    .name = "local avgpool", .run = run_local_avgpool, .backward = backward};
const Op local_avgpool_gradient_op = {.name = "local avgpool gradient", .run = run_gradient};

static const Key keys[] = {POOL_WINDOW_KEYS, {0}};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const PoolSettings *settings = layer->settings;
    return graph_apply(graph, layer->origin, &local_avgpool_op, &settings->window, inputs, 1,
                       layer->shape);
}

const LayerKind local_avgpool_layer = {.name = "local_avgpool",
                                       .alias = "local_avg",
                                       .keys = keys,
                                       .settings_size = sizeof(PoolSettings),
                                       .configure = configure_pool,
                                       .lower = lower};
