// [empty]: the identity. It keeps a layer's index taken.
#include "ops/layers.h"

Tensor lower_identity(Graph *graph, const Layer *layer, const Tensor *inputs) {
    (void)graph, (void)layer;
    return inputs[0];
}

const LayerKind empty_layer = {
    .name = "empty", .alias = "silence", .keys = no_keys, .lower = lower_identity};
