#include "ops/head_kinds.h"

#include "ops/detect_loss.h"
#include "ops/region_loss.h"
#include "ops/yolo_loss.h"

static int decode_darknet_head(const Candidates *candidates, const HeadView *input,
                               int first_slot) {
    const Head *head = input->head;
    int count = head_slot_count(head, &input->view);
    for (int i = 0; i < count; i++) {
        Slot slot = head_slot(head, &input->view, candidates->picture, i);
        candidates->counts->not_finite |= !isfinite(slot_value(slot, head_box_values(head)));
        if (slot_may_pass(head, slot_objectness(head, slot), candidates->job->threshold))
            offer_slot(candidates, head, slot, first_slot + i, 0, 1);
    }
    return count;
}

// As largest_logit, in a form that the compiler vectorises.
static float largest_of(const float *logits, int count) {
    float largest = -INFINITY, poison = 0;
#pragma omp simd reduction(max : largest) reduction(+ : poison)
    for (int i = 0; i < count; i++) {
        largest = logits[i] > largest ? logits[i] : largest;
        poison += 0 * logits[i];
    }
    return largest + poison;
}

static int decode_split_head(const Candidates *candidates, const HeadView *inputs, int first_slot) {
    const Head *head = inputs->head;
    DetectViews views = detect_views(inputs);
    int count = detect_slot_count(head, &views);
    for (int i = 0; i < count; i++) {
        Prediction at = prediction_at(head, &views, candidates->picture, i);
        Slot scores = prediction_part(&at, PART_SCORES);
        float largest = scores.view->type == VALUE_FP32
                            ? largest_of((float *)scores.view->data + scores.first, head->classes)
                            : largest_logit(scores, head->classes);
        offer_prediction(candidates, &at, largest, first_slot + i);
    }
    return count;
}

static void add_yolo_loss(Graph *graph, const Layer *layer, const Tensor *inputs) {
    graph_add_yolo_loss(graph, layer, inputs[0]);
}

static void add_region_loss(Graph *graph, const Layer *layer, const Tensor *inputs) {
    graph_add_loss(graph, layer->origin, &region_loss_op, layer->settings, inputs[0]);
}

const HeadMethods head_kinds[] = {
    [HEAD_YOLO] = {decode_darknet_head, add_yolo_loss},
    [HEAD_GAUSSIAN] = {decode_darknet_head, NULL},
    [HEAD_REGION] = {decode_darknet_head, add_region_loss},
    [HEAD_DISTANCES] = {decode_split_head, graph_add_detect_loss},
    [HEAD_YOLOX] = {decode_split_head, graph_add_detect_loss},
    [HEAD_YOLOV5] = {decode_split_head, graph_add_detect_loss},
};
