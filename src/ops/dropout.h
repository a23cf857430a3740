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

// For the value at `index` within its picture.
PORTABLE float dropout_factor(Random of_picture, float probability, size_t index) {
    Random random = random_branch(of_picture, index);
    return random_uniform(&random, 0, 1) < probability ? 0 : 1 / (1 - probability);
}

typedef struct {
    int left, top, side; // with side 0, nothing is dropped
} Square;

// Blocks grow in size and in number over the first 85 % of training. A channel loses at most one.
PORTABLE Square dropped_square(const DropoutSettings *settings, const Progress *progress,
                               const View *input, Random of_channel) {
    int width = input->width, height = input->height, shorter = min_int(width, height);
    float ramp = fminf((float)progress->iteration / (0.85F * (float)progress->last_iteration), 1);
    float full_side = settings->dropblock_size_rel > 0
                          ? settings->dropblock_size_rel * (float)shorter
                          : (float)settings->dropblock_size_abs;
    int side = clamp_int((int)(ramp * full_side), 1, shorter);
    float seed_chance = ramp * settings->probability / (float)(side * side);
    Square square = {0, 0, 0};
    if (random_uniform(&of_channel, 0, 1) >= powf(1 - seed_chance, (float)width * (float)height)) {
        square.left = random_below(&of_channel, width - side + 1);
        square.top = random_below(&of_channel, height - side + 1);
        square.side = side;
    }
    return square;
}

PORTABLE bool square_covers(Square square, int y, int x) {
    return x >= square.left && x < square.left + square.side && y >= square.top &&
           y < square.top + square.side;
}
