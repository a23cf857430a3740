// [dropout]: the identity, except in training.
#pragma once

#include "graph/training.h"

typedef struct {
    float probability, dropblock_size_rel;
    int dropblock, dropblock_size_abs;
} DropoutSettings;

// Their inputs are a tensor and the progress, and their settings are the layer's. Each is its own
// gradient.
extern const Op dropout_op, dropblock_op;

PORTABLE Random dropout_random(const Progress *progress, int layer, int picture) {
    return random_branch(random_branch(progress->random, progress->seen + picture),
                         (uint64_t)layer);
}

// For the value at `index` within its picture.
PORTABLE float dropout_factor(Random of_picture, float probability, size_t index) {
    Random random = random_branch(of_picture, index);
    return random_uniform(&random, 0, 1) < probability ? 0 : 1 / (1 - probability);
}
