// [softmax]: over each of `groups` equal parts of Darknet's flat array.
#pragma once

#include "ops/elements.h"

typedef struct {
    int groups, noloss;
    float temperature;
} SoftmaxSettings;

extern const Op softmax_op; // its settings are the layer's

// Rows are numbered by picture, then group.
PORTABLE Element softmax_element(const SoftmaxSettings *settings, const View *view, int row,
                                 int index) {
    int first = row % settings->groups * (picture_size(view) / settings->groups);
    return flat_element(view, row / settings->groups, first + index);
}
