#include "ops/yolo_loss.h"

static void run_yolo_loss(const Step *step) {
    const YoloLoss *loss = step->settings;
    YoloTensors tensors = yolo_tensors(step);
    view_clear(&tensors.delta);
    double squares = 0, misfit = 0, positives = 0, objectness_squares = 0, box_squares = 0;
    for (int picture = 0; picture < tensors.input.batch; picture++) {
        for (int slot = 0; slot < head_slot_count(&loss->keys.head, &tensors.input); slot++) {
            YoloCost cost = yolo_learn_slot(loss, &tensors, picture, slot);
            squares += cost.squares;
            misfit += cost.misfit;
            positives += cost.positives;
            objectness_squares += cost.objectness_squares;
            box_squares += cost.box_squares;
        }
    }
    YoloCost sums = {(float)squares, (float)misfit, (float)positives, (float)objectness_squares,
                     (float)box_squares};
    store_yolo_cost(&loss->keys, sums, view_pixel(&step->outputs[LOSS_COST], 0),
                    view_pixel(&step->outputs[LOSS_PARTS], 0));
}

const Op yolo_loss_op = {.name = "yolo loss", .run = run_yolo_loss, .is_loss = true};

// A rare class weighs as much more as it is rarer than the commonest.
static float *class_weights(Graph *graph, const YoloSettings *keys) {
    const FloatList *counters = &keys->counters_per_class;
    float *weights = graph_allocate(graph, sizeof *weights * keys->classes), most = 1;
    for (int c = 0; c < counters->count; c++)
        most = fmaxf(most, counters->items[c]);
    for (int c = 0; c < keys->classes; c++) {
        weights[c] = counters->count ? most / fmaxf(counters->items[c], 1) : 1;
        if (counters->count && keys->max_delta > 0)
            weights[c] = fminf(weights[c], keys->max_delta);
    }
    return weights;
}

void graph_add_yolo_loss(Graph *graph, const Layer *layer, Tensor input) {
    const YoloSettings *keys = layer->settings;
    YoloLoss *loss = graph_allocate(graph, sizeof *loss);
    *loss = (YoloLoss){*keys, .network_width = (float)layer->network->input.width,
                       .network_height = (float)layer->network->input.height};
    for (int i = 0; i < keys->head.anchor_count; i++)
        loss->mask[i] = keys->mask.count ? keys->mask.items[i] : i;
    Node *node = graph_add_loss(graph, layer->origin, &yolo_loss_op, loss, input);
    node_add_loss_parts(graph, node,
                        1U << LOSS_PART_BOX | 1U << LOSS_PART_CLASS | 1U << LOSS_PART_OBJECTNESS);
    node_add_input(node, graph_add_state(graph, 1, 2 * (size_t)keys->num, keys->anchors.items));
    node_add_input(node,
                   graph_add_state(graph, 1, (size_t)keys->classes, class_weights(graph, keys)));
}
