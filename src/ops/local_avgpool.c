#include "ops/local_avgpool.h"

#include "ops/layers.h"

static void run_local_avgpool(const Step *step) {
    compute_elements(step, window_mean);
}

const Op local_avgpool_op = {.name = "local avgpool", .run = run_local_avgpool};

static const Key keys[] = {POOL_WINDOW_KEYS, {0}};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const PoolSettings *settings = layer->settings;
    return graph_apply(graph, layer, &local_avgpool_op, &settings->window, inputs, 1, layer->shape);
}

const LayerKind local_avgpool_layer = {.name = "local_avgpool",
                                       .alias = "local_avg",
                                       .keys = keys,
                                       .settings_size = sizeof(PoolSettings),
                                       .configure = configure_pool,
                                       .lower = lower};
