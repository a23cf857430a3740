// How boxes and scores are read from the input of a detection layer.
#pragma once

#include "core/box.h"
#include "core/tensor.h"

enum { MAX_HEAD_ANCHORS = 64, MAX_HEAD_SCALES = 8, MAX_HEAD_BINS = 64 };

// ops/head_kinds.c has the decoding and the loss of each.
typedef enum {
    // Darknet's heads have one input each.
    HEAD_YOLO,
    HEAD_GAUSSIAN,
    HEAD_REGION,
    // The decodings of [detect], whose inputs are split by part and scale: see ops/detect.h.
    HEAD_DISTANCES,
    HEAD_YOLOX,
    HEAD_YOLOV5,
} HeadKind;

typedef enum {
    PART_BOXES,
    PART_SCORES,
    PART_OBJECTNESS,
    PART_KEYPOINTS,
    PART_MASKS,
    PART_PROTOTYPES, // one for all scales
    PART_COUNT,
} HeadPart;

typedef struct Head {
    HeadKind kind;
    int classes, anchor_count;          // the anchors of one cell
    float anchors[MAX_HEAD_ANCHORS][2]; // width and height, as fractions of the network's
    float scale_xy;
    float centre_shift; // in box sizes, where a head predicts a corner
    bool new_coords;    // the values have been through the logistic function already
    bool softmax;       // of a region head's classes
    bool best_class;    // a box gives only its best class
    NmsKind nms_kind;
    float nms_beta;

    // Only [detect] sets the rest.
    int scale_count;
    int first_input[PART_COUNT + 1]; // a part's inputs, one for each scale, end at the next part's
    int bins;
    float bin_values[MAX_HEAD_BINS];
    bool end_to_end, agnostic_nms;
    int max_objects; // 0 for no limit
    float min_confidence, nms_threshold;
    int keypoint_count, keypoint_values, mask_count;
    float keypoint_scale, keypoint_offset;
} Head;

PORTABLE bool head_is_split(const Head *head) {
    return head->kind >= HEAD_DISTANCES;
}

PORTABLE bool head_has(const Head *head, HeadPart part) {
    return head->first_input[part + 1] > head->first_input[part];
}

PORTABLE int head_input_count(const Head *head) {
    return head_is_split(head) ? head->first_input[PART_COUNT] : 1;
}

// The values that one anchor of one cell predicts.
typedef struct {
    const View *view;
    size_t first; // the index of its first value
    int anchor, x, y;
} Slot;

PORTABLE float logistic(float x) {
    return 1 / (1 + expf(-x));
}

// A Gaussian head follows each of the four with its uncertainty.
PORTABLE int head_box_values(const Head *head) {
    return head->kind == HEAD_GAUSSIAN ? 8 : 4;
}

PORTABLE int head_slot_values(const Head *head) {
    return head_box_values(head) + 1 + head->classes;
}

PORTABLE int head_objectness_channel(const Head *head, int anchor) {
    return anchor * head_slot_values(head) + head_box_values(head);
}

PORTABLE int head_slot_count(const Head *head, const View *view) {
    return view->height * view->width * head->anchor_count;
}

// Slots are numbered by row, then column, then anchor.
PORTABLE Slot head_slot(const Head *head, const View *view, int picture, int number) {
    int anchor = number % head->anchor_count, cell = number / head->anchor_count;
    int x = cell % view->width, y = cell / view->width;
    size_t pixel = view_pixel_index(view, picture, y, x);
    Slot slot = {view, pixel * view->pitch + (size_t)anchor * head_slot_values(head), anchor, x, y};
    return slot;
}

PORTABLE float slot_value(Slot slot, int index) {
    return value_load(slot.view->data, slot.view->type, slot.first + index);
}

PORTABLE float slot_probability(const Head *head, Slot slot, int index) {
    float value = slot_value(slot, index);
    return head->new_coords ? value : logistic(value);
}

PORTABLE float slot_objectness(const Head *head, Slot slot) {
    return slot_probability(head, slot, head_box_values(head));
}

// Only a region head without softmax can score a class above its objectness.
PORTABLE bool slot_may_pass(const Head *head, float objectness, float threshold) {
    return objectness > threshold || (head->kind == HEAD_REGION && !head->softmax);
}

// In fractions of the network's input.
PORTABLE Box slot_box(const Head *head, Slot slot) {
    int step = head_box_values(head) / 4;
    float margin = (head->scale_xy - 1) / 2;
    float x = head->scale_xy * slot_probability(head, slot, 0) - margin;
    float y = head->scale_xy * slot_probability(head, slot, step) - margin;
    float width = slot_value(slot, 2 * step), height = slot_value(slot, 3 * step);
    width = (head->new_coords ? 4 * width * width : expf(width)) * head->anchors[slot.anchor][0];
    height =
        (head->new_coords ? 4 * height * height : expf(height)) * head->anchors[slot.anchor][1];
    Box box = {((float)slot.x + x) / (float)slot.view->width + head->centre_shift * width,
               ((float)slot.y + y) / (float)slot.view->height + head->centre_shift * height, width,
               height};
    return box;
}

// What the scores of all of a slot's classes have in common.
typedef struct {
    float factor, largest;
} ScoreTerms;

PORTABLE ScoreTerms slot_score_terms(const Head *head, Slot slot, float objectness) {
    ScoreTerms terms = {objectness, -INFINITY};
    if (head->kind == HEAD_GAUSSIAN) {
        float uncertainty = 0;
        for (int i = 1; i < 8; i += 2)
            uncertainty += logistic(slot_value(slot, i));
        terms.factor *= 1 - uncertainty / 4;
    } else if (head->softmax) {
        float sum = 0;
        for (int i = 0; i < head->classes; i++)
            terms.largest = fmaxf(terms.largest, slot_value(slot, 5 + i));
        for (int i = 0; i < head->classes; i++)
            sum += expf(slot_value(slot, 5 + i) - terms.largest);
        terms.factor /= sum;
    }
    return terms;
}

PORTABLE float slot_score(const Head *head, Slot slot, ScoreTerms terms, int class_id) {
    int index = head_box_values(head) + 1 + class_id;
    if (head->kind != HEAD_REGION)
        return terms.factor * slot_probability(head, slot, index);
    float value = slot_value(slot, index);
    return terms.factor * (head->softmax ? expf(value - terms.largest) : value);
}
