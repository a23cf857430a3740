// The yolo loss, as Darknet defines it: by its delta, which is not quite the gradient of anything.
// Each slot works out its own delta from its picture's boxes, so slots can go in any order.
#pragma once

#include "graph/training.h"
#include "ops/yolo.h"

// Its settings are a YoloLoss. After a loss's own inputs it has these two.
extern const Op yolo_loss_op;
enum { YOLO_ANCHORS = LOSS_PROGRESS + 1, YOLO_CLASS_WEIGHTS };

typedef struct {
    YoloSettings keys; // its lists lie on the host, so their items are not used
    int mask[MAX_HEAD_ANCHORS];
    float network_width, network_height;
} YoloLoss;

void graph_add_yolo_loss(Graph *graph, const Layer *layer, Tensor input);

typedef struct {
    View input, labels, delta;
    const float *anchors;       // all `num` pairs, in pixels
    const float *class_weights; // 1 without counters_per_class
} YoloTensors;

static inline YoloTensors yolo_tensors(const Step *step) {
    YoloTensors tensors = {step->inputs[LOSS_INPUT], step->inputs[LOSS_LABELS],
                           step->outputs[LOSS_DELTA],
                           (const float *)step->inputs[YOLO_ANCHORS].data,
                           (const float *)step->inputs[YOLO_CLASS_WEIGHTS].data};
    return tensors;
}

// What the cost is made of. The terms of all slots are added up.
typedef struct {
    float squares, misfit, positives;
    float objectness_squares, box_squares; // those among `squares`
} YoloCost;

PORTABLE float yolo_cost(const YoloSettings *keys, YoloCost sums) {
    if (keys->iou_loss == OVERLAP_MSE)
        return sums.squares;
    return keys->iou_normalizer * sums.misfit / fmaxf(sums.positives, 1) +
           keys->obj_normalizer * sums.squares;
}

PORTABLE void store_yolo_cost(const YoloSettings *keys, YoloCost sums, float *cost, float *parts) {
    float weight = keys->iou_loss == OVERLAP_MSE ? 1 : keys->obj_normalizer;
    *cost = yolo_cost(keys, sums);
    parts[LOSS_PART_OBJECTNESS] = weight * sums.objectness_squares;
    parts[LOSS_PART_CLASS] =
        weight * fmaxf(sums.squares - sums.objectness_squares - sums.box_squares, 0);
    parts[LOSS_PART_BOX] = keys->iou_loss == OVERLAP_MSE
                               ? sums.box_squares
                               : keys->iou_normalizer * sums.misfit / fmaxf(sums.positives, 1);
}

// A slot while its delta is being worked out. Class deltas go straight to the tensor.
typedef struct {
    const YoloLoss *loss;
    const YoloTensors *tensors;
    Slot slot, delta;
    Box predicted;
    float objectness;
    float box_delta[4], objectness_delta;
    bool has_classes;
} Learner;

enum { YOLO_OBJECTNESS = 4, YOLO_FIRST_CLASS };

PORTABLE void set_delta(const Learner *learner, int index, float value) {
    const View *view = learner->delta.view;
    value_store(view->data, view->type, learner->delta.first + index, value);
}

PORTABLE float class_probability(const Learner *learner, int class_id) {
    return slot_probability(&learner->loss->keys.head, learner->slot, YOLO_FIRST_CLASS + class_id);
}

// The first box of a slot pushes all its classes. Later ones only raise their own.
PORTABLE void learn_class(Learner *learner, int true_class) {
    const YoloSettings *keys = &learner->loss->keys;
    float weight = learner->tensors->class_weights[true_class];
    float smoothing = keys->label_smooth_eps, p = class_probability(learner, true_class);
    learner->has_classes = true;
    if (slot_value(learner->delta, YOLO_FIRST_CLASS + true_class) != 0) {
        set_delta(learner, YOLO_FIRST_CLASS + true_class, weight * (1 - smoothing / 2 - p));
        return;
    }
    float factor = 1;
    weight = keys->counters_per_class.count ? weight * keys->cls_normalizer : 1;
    if (keys->focal_loss) {
        factor = focal_factor(p);
        smoothing = 0;
        weight = 1;
    }
    for (int c = 0; c < keys->classes; c++)
        set_delta(learner, YOLO_FIRST_CLASS + c,
                  factor * (c == true_class ? weight * (1 - smoothing / 2 - p)
                                            : smoothing / 2 - class_probability(learner, c)));
}

// How a predicted and a true box lie along x or y.
typedef struct {
    float size, offset;       // the prediction's; from its centre to the truth's
    float overlap, enclosure; // the overlap is negative where they lie apart
    float low_inside, low_outside, high_inside, high_outside; // the predicted edges: 1 or 0
} BoxAxis;

PORTABLE BoxAxis box_axis(float centre, float size, float true_centre, float true_size) {
    float low = centre - size / 2, high = centre + size / 2;
    float true_low = true_centre - true_size / 2, true_high = true_centre + true_size / 2;
    BoxAxis axis = {size,
                    true_centre - centre,
                    span_overlap(centre, size, true_centre, true_size),
                    span_enclosure(centre, size, true_centre, true_size),
                    (float)(low > true_low),
                    (float)(low < true_low),
                    (float)(high < true_high),
                    (float)(high > true_high)};
    return axis;
}

typedef struct {
    BoxAxis axes[2];
    float intersection, joint; // from overlaps that are not clamped
} BoxPair;

// The derivative of the overlap measure as one edge moves outwards.
PORTABLE float edge_gradient(const BoxPair *pair, OverlapKind kind, const BoxAxis *across,
                             float inside, float outside) {
    float intersection_rate = inside * across->overlap;
    float joint_rate = across->size - intersection_rate, gradient = 0;
    bool apart = pair->axes[0].overlap <= 0 || pair->axes[1].overlap <= 0;
    if (pair->joint > 0 && (kind == OVERLAP_IOU || !apart))
        gradient = (pair->joint * intersection_rate - pair->intersection * joint_rate) /
                   (pair->joint * pair->joint);
    float enclosure = pair->axes[0].enclosure * pair->axes[1].enclosure;
    if (kind == OVERLAP_GIOU && enclosure > 0)
        gradient += (enclosure * joint_rate - pair->joint * outside * across->enclosure) /
                    (enclosure * enclosure);
    return gradient;
}

#define FOUR_OVER_PI_SQUARED 0.405284735F

PORTABLE float aspect_gap(Box predicted, Box truth) {
    return atanf(truth.width / truth.height) - atanf(predicted.width / predicted.height);
}

// The weight that CIoU gives to the gap between aspects.
PORTABLE float aspect_weight(float gap, float iou) {
    float penalty = FOUR_OVER_PI_SQUARED * gap * gap;
    return penalty / (1 - iou + penalty + 1e-6F);
}

// For x, y, width and height. Stock hyperparameters count on its flaws: sizes get twice their
// derivative, and the DIoU terms are not derivatives at all.
PORTABLE void overlap_gradient(Box predicted, Box truth, OverlapKind kind, float *gradient) {
    BoxPair pair = {{box_axis(predicted.x, predicted.width, truth.x, truth.width),
                     box_axis(predicted.y, predicted.height, truth.y, truth.height)},
                    0,
                    0};
    const BoxAxis *x = &pair.axes[0], *y = &pair.axes[1];
    pair.intersection = x->overlap * y->overlap;
    pair.joint = x->size * y->size + truth.width * truth.height - pair.intersection;
    float diagonal = x->enclosure * x->enclosure + y->enclosure * y->enclosure;
    float distance = (x->offset * x->offset + y->offset * y->offset) / (diagonal * diagonal);
    for (int i = 0; i < 2; i++) {
        const BoxAxis *along = &pair.axes[i], *across = &pair.axes[1 - i];
        float low = edge_gradient(&pair, kind, across, along->low_inside, along->low_outside);
        float high = edge_gradient(&pair, kind, across, along->high_inside, along->high_outside);
        gradient[i] = high - low;
        gradient[2 + i] = high + low;
        if (kind != OVERLAP_DIOU && kind != OVERLAP_CIOU)
            continue;
        gradient[i] += 2 * along->offset / diagonal -
                       2 * along->enclosure * (along->high_outside - along->low_outside) * distance;
        gradient[2 + i] += along->enclosure * (along->high_outside + along->low_outside) * distance;
    }
    if (kind == OVERLAP_CIOU) {
        float gap = aspect_gap(predicted, truth);
        float push =
            2 * FOUR_OVER_PI_SQUARED * gap * aspect_weight(gap, pair.intersection / pair.joint);
        gradient[2] += push * predicted.height;
        gradient[3] -= push * predicted.width;
    }
}

PORTABLE void learn_box_by_squares(Learner *learner, Box truth, float factor) {
    const Head *head = &learner->loss->keys.head;
    Slot slot = learner->slot;
    float centres[] = {truth.x * (float)slot.view->width - (float)slot.x,
                       truth.y * (float)slot.view->height - (float)slot.y};
    float sizes[] = {truth.width, truth.height};
    factor *= 2 - truth.width * truth.height;
    for (int i = 0; i < 2; i++) {
        float ratio = sizes[i] / head->anchors[slot.anchor][i];
        float size = head->new_coords ? sqrtf(ratio / 4) : logf(ratio);
        learner->box_delta[i] += factor * (centres[i] - yolo_output(head, i, slot_value(slot, i)));
        learner->box_delta[2 + i] += factor * (size - slot_value(slot, 2 + i));
    }
}

PORTABLE void learn_box(Learner *learner, const Truth *truth) {
    const YoloSettings *keys = &learner->loss->keys;
    float factor = keys->iou_normalizer * learner->tensors->class_weights[truth->class_id];
    if (keys->iou_loss == OVERLAP_MSE) {
        learn_box_by_squares(learner, truth->box, factor);
        return;
    }
    float gradient[4], limit = keys->max_delta > 0 ? keys->max_delta : INFINITY;
    overlap_gradient(learner->predicted, truth->box, keys->iou_loss, gradient);
    for (int i = 0; i < 4; i++) {
        float delta = factor * gradient[i];
        if (i >= 2 && !keys->new_coords)
            delta *= expf(slot_value(learner->slot, i));
        if (isfinite(delta))
            learner->box_delta[i] += fminf(fmaxf(delta, -limit), limit);
    }
}

// DIoU differs from IoU only between boxes with different centres, which no caller compares.
PORTABLE float overlap_of_kind(Box predicted, Box truth, OverlapKind kind) {
    float iou = box_iou(predicted, truth);
    if (kind == OVERLAP_CIOU) {
        float gap = aspect_gap(predicted, truth);
        return iou - aspect_weight(gap, iou) * FOUR_OVER_PI_SQUARED * gap * gap;
    }
    float enclosure = span_enclosure(predicted.x, predicted.width, truth.x, truth.width) *
                      span_enclosure(predicted.y, predicted.height, truth.y, truth.height);
    if (kind != OVERLAP_GIOU || enclosure <= 0)
        return iou;
    float joint = predicted.width * predicted.height + truth.width * truth.height -
                  box_intersection(predicted, truth);
    return iou - (enclosure - joint) / enclosure;
}

PORTABLE float anchor_overlap(const Learner *learner, int anchor, Box truth, OverlapKind kind) {
    const float *size = learner->tensors->anchors + 2 * (size_t)anchor;
    Box box = {0, 0, size[0] / learner->loss->network_width,
               size[1] / learner->loss->network_height};
    truth.x = truth.y = 0;
    return overlap_of_kind(box, truth, kind);
}

PORTABLE bool is_assigned(const Learner *learner, Box truth) {
    const YoloSettings *keys = &learner->loss->keys;
    Slot slot = learner->slot;
    if (truth_cell(truth.x, slot.view->width) != slot.x ||
        truth_cell(truth.y, slot.view->height) != slot.y)
        return false;
    int own = learner->loss->mask[slot.anchor], best = 0;
    float best_iou = 0;
    for (int anchor = 0; anchor < keys->num; anchor++) {
        float iou = anchor_overlap(learner, anchor, truth, OVERLAP_IOU);
        best = iou > best_iou ? anchor : best;
        best_iou = fmaxf(best_iou, iou);
    }
    return own == best ||
           (keys->iou_thresh < 1 &&
            anchor_overlap(learner, own, truth, keys->iou_thresh_kind) > keys->iou_thresh);
}

PORTABLE bool predicts_a_class(const Learner *learner) {
    for (int c = 0; c < learner->loss->keys.classes; c++)
        if (class_probability(learner, c) > 0.25F)
            return true;
    return false;
}

// A slot is background, unless its box already lies on an object.
PORTABLE void learn_from_nearest(Learner *learner, const Truth *truths) {
    const YoloSettings *keys = &learner->loss->keys;
    const Truth *nearest = NULL;
    float best = 0, objectness = learner->objectness;
    for (const Truth *truth = truths; truth->class_id != NO_MORE_TRUTHS; truth++) {
        float iou = box_iou(learner->predicted, truth->box);
        nearest = iou > best ? truth : nearest;
        best = fmaxf(best, iou);
    }
    learner->objectness_delta = -keys->obj_normalizer * objectness;
    if (best > keys->ignore_thresh && predicts_a_class(learner))
        learner->objectness_delta =
            keys->objectness_smooth ? keys->obj_normalizer * (best - objectness) : 0;
    if (!nearest || best <= keys->truth_thresh)
        return;
    float target = keys->objectness_smooth ? best * best : 1;
    learner->objectness_delta = keys->obj_normalizer * (target - objectness);
    learn_class(learner, nearest->class_id);
    if (keys->objectness_smooth)
        set_delta(learner, YOLO_FIRST_CLASS + nearest->class_id,
                  learner->tensors->class_weights[nearest->class_id] *
                      (target - class_probability(learner, nearest->class_id)));
    learn_box(learner, nearest);
}

PORTABLE void learn_from_assigned(Learner *learner, const Truth *truth, YoloCost *cost) {
    const YoloSettings *keys = &learner->loss->keys;
    learn_box(learner, truth);
    learn_class(learner, truth->class_id);
    if (!keys->objectness_smooth || learner->objectness_delta == 0)
        learner->objectness_delta = learner->tensors->class_weights[truth->class_id] *
                                    keys->obj_normalizer * (1 - learner->objectness);
    OverlapKind kind = keys->iou_loss == OVERLAP_GIOU ? OVERLAP_GIOU : OVERLAP_IOU;
    cost->misfit += 1 - overlap_of_kind(learner->predicted, truth->box, kind);
    cost->positives++;
}

// Writes the deltas in their final scale, and sets the cost's squares.
PORTABLE void finish_slot(const Learner *learner, YoloCost *cost) {
    const YoloSettings *keys = &learner->loss->keys;
    cost->squares = cost->objectness_squares =
        learner->objectness_delta * learner->objectness_delta;
    set_delta(learner, YOLO_OBJECTNESS, keys->delta_normalizer * learner->objectness_delta);
    if (!learner->has_classes)
        return;
    int rising = 0;
    for (int c = 0; c < keys->classes; c++) {
        float delta = slot_value(learner->delta, YOLO_FIRST_CLASS + c);
        cost->squares += delta * delta;
        rising += delta > 0;
    }
    for (int i = YOLO_FIRST_CLASS; keys->delta_normalizer != 1 && i < head_slot_values(&keys->head);
         i++)
        set_delta(learner, i, keys->delta_normalizer * slot_value(learner->delta, i));
    bool shares = keys->iou_thresh < 1 && learner->objectness_delta != 0 && rising > 0;
    for (int i = 0; i < 4; i++) {
        float delta = learner->box_delta[i] / (float)(shares ? rising : 1);
        float square = keys->iou_loss == OVERLAP_MSE ? delta * delta : 0;
        cost->squares += square;
        cost->box_squares += square;
        set_delta(learner, i, keys->delta_normalizer * delta);
    }
}

// The slot's deltas must be zero beforehand.
PORTABLE YoloCost yolo_learn_slot(const YoloLoss *loss, const YoloTensors *tensors, int picture,
                                  int number) {
    const Head *head = &loss->keys.head;
    Slot slot = head_slot(head, &tensors->input, picture, number);
    Learner learner = {loss,
                       tensors,
                       slot,
                       head_slot(head, &tensors->delta, picture, number),
                       slot_box(head, slot),
                       slot_objectness(head, slot),
                       {0, 0, 0, 0},
                       0,
                       false};
    const Truth *truths = truths_in(&tensors->labels, picture);
    YoloCost cost = {0, 0, 0, 0, 0};
    learn_from_nearest(&learner, truths);
    for (const Truth *truth = truths; truth->class_id != NO_MORE_TRUTHS; truth++)
        if (is_assigned(&learner, truth->box))
            learn_from_assigned(&learner, truth, &cost);
    finish_slot(&learner, &cost);
    return cost;
}
