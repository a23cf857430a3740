// [yolo]. Boxes are read from its input, so its node runs only if a later layer or --keep asks.
#pragma once

#include "graph/graph.h"

typedef enum { OVERLAP_IOU, OVERLAP_GIOU, OVERLAP_DIOU, OVERLAP_CIOU, OVERLAP_MSE } OverlapKind;

// Fields have the names of their keys.
typedef struct {
    int classes, num, new_coords;
    IntList mask;
    FloatList anchors;
    float scale_x_y, beta_nms;
    NmsKind nms_kind;

    int max, objectness_smooth, focal_loss;
    float jitter, resize, random;
    float ignore_thresh, truth_thresh, iou_thresh, label_smooth_eps;
    float iou_normalizer, obj_normalizer, cls_normalizer, delta_normalizer;
    float max_delta; // 0 for no limit
    OverlapKind iou_loss, iou_thresh_kind;
    FloatList counters_per_class;

    Head head;
} YoloSettings;

extern const Op yolo_op; // its settings are a Head

// One channel of the layer's output, from the same channel of its input.
PORTABLE float yolo_output(const Head *head, int channel, float value) {
    int index = channel % head_slot_values(head);
    if (!head->new_coords && index != 2 && index != 3)
        value = logistic(value);
    return index < 2 ? head->scale_xy * value - (head->scale_xy - 1) / 2 : value;
}

// For `configure` of any head. `anchors` has `count` pairs, in units of which the network's input
// is `width` by `height`; an empty mask takes them all.
bool head_take_anchors(Head *head, const Layer *layer, const FloatList *anchors, int count,
                       const IntList *mask, int width, int height, Error *error);
// Checks the channels of the layer's input and the classes of earlier heads, and sets layer->head.
bool layer_set_head(Layer *layer, const Network *network, const Head *head, Error *error);
