#include "onnx/import/selection.h"

#include <math.h>

#include "onnx/import/operator.h"

static double constant_input(Import *import, const Value *value, int input) {
    Value *constant = input < value->input_count ? value->inputs[input] : NULL;
    double number = constant && constant->is_constant && constant->count == 1
                        ? value_evaluate(import, constant, 0)
                        : 0;
    return number > 0 ? fmin(number, INT32_MAX) : 0;
}

// Per-class NMS on one list of boxes first shifts each box by a multiple of its class.
static bool holds_class(Import *import, const Value *value) {
    const OnnxNode *node = value->node;
    if (node_is(node, "Mul") && value->input_count == 2 && value->inputs[1]->is_constant &&
        value->inputs[1]->count == 1 && value_evaluate(import, value->inputs[1], 0) == 0)
        return false;
    if (node_is(node, "Shape") || node_is(node, "NonZero") || node_is(node, "NonMaxSuppression"))
        return false;
    bool only_first_is_data =
        node_is(node, "Gather") || node_is(node, "GatherND") || node_is(node, "GatherElements");
    for (int i = 0; i < (only_first_is_data ? 1 : value->input_count); i++)
        if (value->inputs[i]->holds_class)
            return true;
    return node_is(node, "ArgMax");
}

static void note_settings(Import *import, Selection *selection, const Value *value) {
    const OnnxNode *node = value->node;
    double confidence = 0;
    if (node_is(node, "ArgMax")) {
        selection->takes_best_class = true;
    } else if (node_is(node, "TopK")) {
        selection->has_top_k = true;
        selection->max_objects = (int64_t)constant_input(import, value, 1);
    } else if (node_is(node, "Greater")) {
        confidence = constant_input(import, value, 1);
    } else if (node_is(node, "NonMaxSuppression") && value->input_count > 1) {
        selection->has_nms = true;
        selection->overlap = constant_input(import, value, 3);
        confidence = constant_input(import, value, 4);
        selection->ignores_classes =
            value->inputs[1]->is_selective && !value->inputs[0]->holds_class;
    } else if (node_is(node, "EfficientNMS_TRT")) {
        selection->has_nms = true;
        selection->overlap = real_attribute(node, "iou_threshold", 0);
        confidence = real_attribute(node, "score_threshold", 0);
        selection->max_objects = integer_attribute(node, "max_output_boxes", 0);
        selection->ignores_classes = integer_attribute(node, "class_agnostic", 0);
        selection->takes_best_class |= selection->ignores_classes;
    }
    if (confidence < 1)
        selection->min_confidence = fmax(selection->min_confidence, confidence);
}

void selection_add(Import *import, Selection *selection, Value *output) {
    if (output->is_visited || output->is_constant)
        return;
    output->is_visited = true;
    if (!output->is_selective) {
        APPEND(selection->candidates, selection->candidate_count, output);
        return;
    }
    for (int i = 0; i < output->input_count; i++)
        selection_add(import, selection, output->inputs[i]);
    output->holds_class = holds_class(import, output);
    note_settings(import, selection, output);
}
