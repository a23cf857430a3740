// [yolo]. Boxes are read from its input, so its node runs only if a later layer or --keep asks.
#pragma once

#include "ops/network.h"

typedef enum { OVERLAP_IOU, OVERLAP_GIOU, OVERLAP_DIOU, OVERLAP_CIOU, OVERLAP_MSE } OverlapKind;

// Fields have the names of their keys.
typedef struct {
    int classes, num, new_coords, best_class;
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

// The keys that other heads share. Their settings start with a YoloSettings.
extern const char *const nms_kinds[];
// clang-format off
#define HEAD_KEYS \
    INT_KEY(YoloSettings, classes, "20", 1, MAX_CHANNELS), \
    INT_KEY(YoloSettings, num, "1", 1, MAX_EXTENT), \
    FLOATS_KEY(YoloSettings, anchors, 0, NO_LIMIT)
#define YOLO_DECODING_KEYS \
    INTS_KEY(YoloSettings, mask), \
    FLOAT_KEY(YoloSettings, scale_x_y, "1", 0, NO_LIMIT), \
    CHOICE_KEY(YoloSettings, nms_kind, "default", nms_kinds), \
    FLOAT_KEY(YoloSettings, beta_nms, ".6", 0, NO_LIMIT)
#define HEAD_AUGMENTATION_KEYS \
    INT_KEY(YoloSettings, max, "200", 1, MAX_EXTENT), \
    FLOAT_KEY(YoloSettings, jitter, ".2", 0, 1), \
    FLOAT_KEY(YoloSettings, resize, "1", 0, NO_LIMIT), \
    FLOAT_KEY(YoloSettings, random, "0", 0, NO_LIMIT)
// clang-format on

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
// Both of the above, for a head whose anchors are in pixels.
bool configure_yolo_head(Layer *layer, const Network *network, HeadKind kind, Error *error);

// What focal_loss multiplies a slot's class deltas by, given the true class's probability.
PORTABLE float focal_factor(float p) {
    return (1 - p) * (1 - p - 2 * p * logf(p + 1e-15F)) / 2;
}
