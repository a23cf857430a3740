// [region] and [Gaussian_yolo]. As with [yolo], boxes are read from the layer's input, and its node
// runs only if a later layer or --keep asks.
#pragma once

#include "ops/elements.h"
#include "ops/yolo.h"

// Every head's settings start with a YoloSettings, for the keys that they share.
typedef struct {
    YoloSettings shared;
    int coords, softmax, bias_match, rescore;
    float thresh, coord_scale, object_scale, noobject_scale, class_scale;
} RegionSettings;

extern const Op head_output_op; // its settings are a Head

Tensor lower_head_output(Graph *graph, const Layer *layer, const Tensor *inputs);

// Sizes stay as they are; all else becomes a probability or a place in the cell.
PORTABLE float head_output(const void *settings, const View *inputs, const View *output,
                           Element at) {
    (void)output;
    const Head *head = (const Head *)settings;
    int index = at.channel % head_slot_values(head), step = head_box_values(head) / 4;
    float value = element_value(inputs, at);
    if (index == 0 || index == step)
        return head->scale_xy * logistic(value) - (head->scale_xy - 1) / 2;
    if (index == 2 * step || index == 3 * step)
        return value;
    if (head->kind != HEAD_REGION || index <= head_box_values(head))
        return logistic(value);
    Slot slot = {inputs, element_offset(inputs, at) - index, 0, 0, 0};
    return slot_score(head, slot, slot_score_terms(head, slot, 1), index - 5);
}
