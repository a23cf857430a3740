// [detect]: one head for all scales, whose boxes, scores and other parts are separate tensors.
// It has no node: post-processing and the loss read its inputs.
#pragma once

#include "ops/postprocess.h"
#include "ops/yolo.h"

// Fields have the names of their keys.
typedef struct {
    YoloSettings shared; // classes, anchors, best_class, the augmentation keys, and the head
    LayerList parts[PART_COUNT]; // the keys boxes, scores and so on
    int decoding, bins, end_to_end, max_objects, agnostic_nms, keypoint_values;
    FloatList bin_values;
    float nms_thresh, min_confidence, keypoint_scale, keypoint_offset;
    int top_k;
    float box_gain, class_gain, dfl_gain;
} DetectSettings;

// The head's inputs, in the layer's order: see Head.first_input.
typedef struct {
    View items[PART_PROTOTYPES * MAX_HEAD_SCALES + 1];
} DetectViews;

DetectViews detect_views(const HeadView *inputs);

PORTABLE const View *detect_view(const Head *head, const DetectViews *views, HeadPart part,
                                 int scale) {
    return &views->items[head->first_input[part] + scale];
}

PORTABLE int detect_slot_count(const Head *head, const DetectViews *views) {
    int count = 0;
    for (int scale = 0; scale < head->scale_count; scale++)
        count += head_slot_count(head, detect_view(head, views, PART_BOXES, scale));
    return count;
}

// What one anchor of one cell of one scale predicts.
typedef struct {
    const Head *head;
    const DetectViews *views;
    int scale, anchor, x, y;
    size_t pixel;
} Prediction;

// They are numbered by scale, then row, then column, then anchor.
PORTABLE Prediction prediction_at(const Head *head, const DetectViews *views, int picture,
                                  int number) {
    int scale = 0;
    const View *grid = detect_view(head, views, PART_BOXES, 0);
    for (; number >= head_slot_count(head, grid); scale++)
        number -= head_slot_count(head, grid++);
    int cell = number / head->anchor_count, x = cell % grid->width, y = cell / grid->width;
    Prediction at = {head,
                     views,
                     scale,
                     number % head->anchor_count,
                     x,
                     y,
                     view_pixel_index(grid, picture, y, x)};
    return at;
}

// Its values in one of the head's parts, for slot_value.
PORTABLE Slot prediction_part(const Prediction *at, HeadPart part) {
    const View *view = detect_view(at->head, at->views, part, at->scale);
    int first_channel = at->anchor ? at->anchor * (view->channels / at->head->anchor_count) : 0;
    Slot slot = {view, at->pixel * view->pitch + first_channel, at->anchor, at->x, at->y};
    return slot;
}

// In cells, from the cell's centre to side 0 to 3: left, top, right, bottom.
PORTABLE float side_distance(const Head *head, Slot box, int side) {
    if (head->bins == 1)
        return slot_value(box, side);
    float largest = -INFINITY, total = 0, sum = 0;
    for (int i = 0; i < head->bins; i++)
        largest = fmaxf(largest, slot_value(box, side * head->bins + i));
    for (int i = 0; i < head->bins; i++) {
        float weight = expf(slot_value(box, side * head->bins + i) - largest);
        total += weight;
        sum += weight * head->bin_values[i];
    }
    return sum / total;
}

// In fractions of the network's input.
PORTABLE Box prediction_box(const Prediction *at) {
    const Head *head = at->head;
    Slot slot = prediction_part(at, PART_BOXES);
    float cells[2] = {(float)slot.view->width, (float)slot.view->height}, offset[2], size[2];
    for (int axis = 0; axis < 2; axis++) {
        if (head->kind == HEAD_DISTANCES) {
            float before = side_distance(head, slot, axis),
                  after = side_distance(head, slot, 2 + axis);
            offset[axis] = 0.5F + (after - before) / 2;
            size[axis] = (before + after) / cells[axis];
        } else if (head->kind == HEAD_YOLOX) {
            offset[axis] = slot_value(slot, axis);
            size[axis] = expf(slot_value(slot, 2 + axis)) / cells[axis];
        } else {
            float root = 2 * logistic(slot_value(slot, 2 + axis));
            offset[axis] = 2 * logistic(slot_value(slot, axis)) - 0.5F;
            size[axis] =
                root * root * head->anchors[at->scale * head->anchor_count + at->anchor][axis];
        }
    }
    Box box = {((float)at->x + offset[0]) / cells[0], ((float)at->y + offset[1]) / cells[1],
               size[0], size[1]};
    return box;
}

// A NaN if any is not finite.
PORTABLE float largest_logit(Slot scores, int classes) {
    float largest = -INFINITY, poison = 0;
    for (int i = 0; i < classes; i++) {
        largest = fmaxf(largest, slot_value(scores, i));
        poison += 0 * slot_value(scores, i);
    }
    return largest + poison;
}

// `largest` is its largest_logit, which rules out most predictions before anything is decoded.
PORTABLE void offer_prediction(const Candidates *candidates, const Prediction *at, float largest,
                               int number) {
    const Head *head = at->head;
    float objectness = 1;
    if (head_has(head, PART_OBJECTNESS)) {
        float logit = slot_value(prediction_part(at, PART_OBJECTNESS), 0);
        objectness = logistic(logit) + 0 * logit;
    }
    if (isnan(largest + objectness))
        candidates->counts->not_finite = true;
    if (!(objectness * logistic(largest) > candidates->job->threshold))
        return;
    Box box = prediction_box(at);
    Slot scores = prediction_part(at, PART_SCORES);
    for (int class_id = 0; class_id < head->classes; class_id++) {
        float logit = slot_value(scores, class_id);
        if (candidates->job->best_class && logit != largest)
            continue;
        offer_candidate(candidates, box, objectness * logistic(logit), class_id, number);
        if (candidates->job->best_class)
            return;
    }
}
