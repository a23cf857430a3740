// [softmax]: over each of `groups` equal parts of Darknet's flat array.
#pragma once

#include <float.h>

#include "ops/cost.h"

typedef struct {
    int groups, noloss;
    float temperature;
} SoftmaxSettings;

// The settings of each are the layer's.
extern const Op softmax_op;
extern const Op softmax_gradient_op; // from the gradient and the output
// Before a loss. As in Darknet it passes the loss's delta back unchanged, which makes target - p
// the gradient of the cross-entropy.
extern const Op scored_softmax_op;
extern const Op softmax_loss_op; // of the probabilities

// Rows are numbered by picture, then group.
PORTABLE Element softmax_element(const SoftmaxSettings *settings, const View *view, int row,
                                 int index) {
    int first = row % settings->groups * (picture_size(view) / settings->groups);
    return flat_element(view, row / settings->groups, first + index);
}

PORTABLE LossTerm softmax_loss(const void *settings, const View *inputs, Element at) {
    (void)settings;
    float target = target_at(inputs, at), p = element_value(&inputs[LOSS_INPUT], at);
    // A probability that underflows must not look like a run that has diverged.
    LossTerm term = {target - p, target == 0 ? 0 : -target * logf(p + FLT_MIN)};
    return term;
}
