// [reorg] and [reorg3d]. Both apply space-to-depth, or its inverse, to Darknet's flat array. They
// differ in the shape that they take its deep side to have: [reorg3d] takes its output's, and
// [reorg] its input's, which scrambles the values in the way that YOLOv2 was trained with.
#pragma once

#include "ops/elements.h"

typedef struct {
    int stride, reverse;
    bool input_is_deep;
} ReorgSettings;

extern const Op reorg_op; // its settings are the layer's

PORTABLE float reorganized_value(const void *settings, const View *inputs, const View *output,
                                 Element at) {
    const ReorgSettings *reorg = (const ReorgSettings *)settings;
    int stride = reorg->stride;
    View deep = reorg->input_is_deep ? *inputs : *output, wide = deep;
    wide.channels /= stride * stride;
    wide.height *= stride;
    wide.width *= stride;
    Element to = flat_element(reorg->reverse ? &wide : &deep, 0, flat_index(output, at)), from = to;
    if (reorg->reverse) {
        from.channel += (to.y % stride * stride + to.x % stride) * wide.channels;
        from.y /= stride;
        from.x /= stride;
    } else {
        int phase = to.channel / wide.channels;
        from.channel %= wide.channels;
        from.y = to.y * stride + phase / stride;
        from.x = to.x * stride + phase % stride;
    }
    int index = flat_index(reorg->reverse ? &deep : &wide, from);
    return element_value(inputs, flat_element(inputs, at.picture, index));
}
