// The loss of [detect]: binary cross-entropy of the classes against soft labels, CIoU of the boxes,
// and the distribution focal loss (Li et al., 2020) of their sides, or L1 where there are no bins.
// Each is divided by the sum of the mini-batch's labels, and multiplied by its pictures.
#pragma once

#include "ops/task_aligned.h"

// Its settings are a DetectLossSettings. Beyond the tensors of every loss, input i is one of
// the head's boxes, scores and objectness, and output i is its delta.
extern const Op detect_loss_op;
enum { FIRST_EXTRA_INPUT = 3 };

void graph_add_detect_loss(Graph *graph, const Layer *layer, const Tensor *inputs);

typedef struct {
    const DetectSettings *keys;
    Shape input;
} DetectLossSettings;

typedef struct {
    Assigner assigner;
    View deltas[PART_KEYPOINTS * MAX_HEAD_SCALES];
    float gains[LOSS_PART_COUNT];
} DetectLoss;

typedef struct {
    float parts[LOSS_PART_COUNT];
} PartCosts;

#ifdef __cplusplus
extern "C" {
#endif
// Without its arrays.
Assigner assigner_of(const Step *step);
// The assigner's arrays lie in the workspace, whose bytes must start as zeros.
size_t detect_loss_workspace_bytes(const Step *step);
DetectLoss detect_loss_of(const Step *step, void *workspace);
#ifdef __cplusplus
}
#endif

// The two halves of the plain C. The first gives the sum of the labels.
float assign_predictions(const Assigner *assigner);
PartCosts write_detect_deltas(const DetectLoss *loss, float label_sum);

// For value `index` of the prediction in one part.
PORTABLE void store_delta(const DetectLoss *loss, const Prediction *at, HeadPart part, int index,
                          float value) {
    const View *view = &loss->deltas[at->head->first_input[part] + at->scale];
    int first_channel = at->anchor ? at->anchor * (view->channels / at->head->anchor_count) : 0;
    value_store(view->data, view->type, at->pixel * view->pitch + first_channel + index, value);
}

// Binary cross-entropy of a part's logits. All labels but one are 0.
PORTABLE float learn_logits(const DetectLoss *loss, const Prediction *at, HeadPart part, int count,
                            int labelled, float label, float weight) {
    Slot logits = prediction_part(at, part);
    float cost = 0;
    for (int i = 0; i < count; i++) {
        float x = slot_value(logits, i), target = i == labelled ? label : 0, tail = expf(-fabsf(x));
        cost += (x > 0 ? x : 0) - x * target + log1pf(tail);
        store_delta(loss, at, part, i, weight * (target - (x > 0 ? 1 : tail) / (1 + tail)));
    }
    return weight * cost;
}

// `slope` is the box loss's delta of the side's distance, and `target` the truth's, in cells.
// Returns the side's DFL, without its weight.
PORTABLE float learn_bins(const DetectLoss *loss, const Prediction *at, int side, float slope,
                          float target, float weight) {
    const Head *head = at->head;
    Slot box = prediction_part(at, PART_BOXES);
    int first = side * head->bins, below = 0;
    while (below < head->bins - 2 && head->bin_values[below + 1] <= target)
        below++;
    float step = head->bin_values[below + 1] - head->bin_values[below];
    float upper_share = fminf(fmaxf((target - head->bin_values[below]) / step, 0),
                              below == head->bins - 2 ? 0.99F : 1);
    float largest = -INFINITY, total = 0, distance = side_distance(head, box, side), cost = 0;
    for (int i = 0; i < head->bins; i++)
        largest = fmaxf(largest, slot_value(box, first + i));
    for (int i = 0; i < head->bins; i++)
        total += expf(slot_value(box, first + i) - largest);
    for (int i = 0; i < head->bins; i++) {
        float log_p = slot_value(box, first + i) - largest - logf(total), p = expf(log_p);
        float label = i == below ? 1 - upper_share : i == below + 1 ? upper_share : 0;
        cost -= label * log_p;
        store_delta(loss, at, PART_BOXES, first + i,
                    slope * p * (head->bin_values[i] - distance) + weight * (label - p));
    }
    return cost;
}

// `slopes` are the box loss's deltas of the corners. Returns the weighted DFL or L1.
PORTABLE float learn_distances(const DetectLoss *loss, const Prediction *at, Corners slopes,
                               Corners truth, float weight) {
    Slot box = prediction_part(at, PART_BOXES);
    float cost = 0;
    for (int side = 0; side < 4; side++) {
        int axis = side % 2;
        float cells = (float)(axis ? box.view->height : box.view->width);
        float stride = loss->assigner.input_size[axis] / cells;
        float centre = (float)(axis ? at->y : at->x) + 0.5F;
        float slope = stride * (side < 2 ? -slopes.low[axis] : slopes.high[axis]);
        float target =
            side < 2 ? centre - truth.low[axis] / stride : truth.high[axis] / stride - centre;
        if (at->head->bins > 1) {
            cost += learn_bins(loss, at, side, slope, target, weight / 4);
            continue;
        }
        // L1 is taken in fractions of the network's input.
        float miss = target - slot_value(box, side);
        cost += fabsf(miss) / cells;
        store_delta(loss, at, PART_BOXES, side, slope + copysignf(weight / 4 / cells, miss));
    }
    return weight / 4 * cost;
}

// For the decodings of YOLOX and YOLOv5, which give a centre and a size.
PORTABLE void learn_centre_and_size(const DetectLoss *loss, const Prediction *at, Corners slopes,
                                    Corners predicted) {
    Slot box = prediction_part(at, PART_BOXES);
    for (int axis = 0; axis < 2; axis++) {
        float stride =
            loss->assigner.input_size[axis] / (float)(axis ? box.view->height : box.view->width);
        float by_centre = (slopes.low[axis] + slopes.high[axis]) * stride;
        float by_size = (slopes.high[axis] - slopes.low[axis]) / 2 *
                        (predicted.high[axis] - predicted.low[axis]);
        if (at->head->kind == HEAD_YOLOV5) {
            float offset = logistic(slot_value(box, axis));
            by_centre *= 2 * offset * (1 - offset);
            by_size *= 2 * (1 - logistic(slot_value(box, 2 + axis)));
        }
        store_delta(loss, at, PART_BOXES, axis, by_centre);
        store_delta(loss, at, PART_BOXES, 2 + axis, by_size);
    }
}

PORTABLE void learn_matched_box(const DetectLoss *loss, const Prediction *at, const Match *match,
                                Corners truth, float weight, PartCosts *costs) {
    Corners predicted = predicted_corners(&loss->assigner, at);
    CiouTerms terms = ciou_terms(predicted, truth);
    Corners slopes = ciou_gradient(&terms, match->aspect_weight, predicted, truth);
    float box_weight = weight * loss->gains[LOSS_PART_BOX];
    for (int i = 0; i < 2; i++) {
        slopes.low[i] *= box_weight;
        slopes.high[i] *= box_weight;
    }
    costs->parts[LOSS_PART_BOX] = box_weight * (1 - ciou_value(&terms, match->aspect_weight));
    if (at->head->kind == HEAD_DISTANCES)
        costs->parts[LOSS_PART_DFL] =
            learn_distances(loss, at, slopes, truth, weight * loss->gains[LOSS_PART_DFL]);
    else
        learn_centre_and_size(loss, at, slopes, predicted);
}

// Writes the deltas that are not 0. A head with objectness learns the soft label there, and its
// classes only where there is an object.
PORTABLE PartCosts learn_prediction(const DetectLoss *loss, int picture, int number,
                                    float label_sum) {
    const Assigner *assigner = &loss->assigner;
    const Head *head = &assigner->head;
    const Match *match = &assigner->matches[prediction_index(assigner, picture, number)];
    const Truth *truth =
        match->target > 0 ? truths_in(&assigner->labels, picture) + match->truth : NULL;
    Prediction at = prediction_at(head, &assigner->views, picture, number);
    float scale = (float)assigner->labels.batch / fmaxf(label_sum, 1);
    float class_weight = scale * loss->gains[LOSS_PART_CLASS];
    PartCosts costs = {{0}};
    if (!head_has(head, PART_OBJECTNESS)) {
        costs.parts[LOSS_PART_CLASS] =
            learn_logits(loss, &at, PART_SCORES, head->classes, truth ? truth->class_id : 0,
                         match->target, class_weight);
    } else {
        costs.parts[LOSS_PART_OBJECTNESS] =
            learn_logits(loss, &at, PART_OBJECTNESS, 1, 0, match->target, class_weight);
        if (truth)
            costs.parts[LOSS_PART_CLASS] =
                learn_logits(loss, &at, PART_SCORES, head->classes, truth->class_id, 1,
                             class_weight * match->target);
    }
    if (truth)
        learn_matched_box(loss, &at, match, corners_of(assigner, truth->box, 0),
                          scale * match->target, &costs);
    return costs;
}
