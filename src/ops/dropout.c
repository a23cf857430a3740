// [dropout]: the identity, except in training.
#include "ops/layers.h"

typedef struct {
    float probability, dropblock_size_rel;
    int dropblock, dropblock_size_abs;
} DropoutSettings;

static const Key keys[] = {
    FLOAT_KEY(DropoutSettings, probability, ".2", 0, 1),
    FLAG_KEY(DropoutSettings, dropblock, "0"),
    INT_KEY(DropoutSettings, dropblock_size_abs, "7", 0, MAX_EXTENT),
    FLOAT_KEY(DropoutSettings, dropblock_size_rel, "0", 0, 1),
    {0},
};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    (void)graph, (void)layer;
    return inputs[0];
}

const LayerKind dropout_layer = {
    .name = "dropout", .keys = keys, .settings_size = sizeof(DropoutSettings), .lower = lower};
