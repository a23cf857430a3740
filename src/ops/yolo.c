#include "ops/yolo.h"

#include "graph/tape.h"
#include "ops/layers.h"

static void run_yolo(const Step *step) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                yolo_output(step->settings, c, view_pixel(input, pixel)[c]);
}

// As in Darknet, the delta of a later layer goes through unchanged.
const Op yolo_op = {.name = "yolo", .run = run_yolo, .backward = pass_gradient};

const char *const nms_kinds[] = {"default|cornersnms", "greedynms", "diounms", NULL};
static const char *const overlap_kinds[] = {"iou", "giou", "diou", "ciou", NULL};
static const char *const loss_kinds[] = {"iou", "giou", "diou", "ciou", "mse", NULL};

static const Key keys[] = {
    HEAD_KEYS,
    YOLO_DECODING_KEYS,
    FLAG_KEY(YoloSettings, new_coords, "0"),
    FLAG_KEY(YoloSettings, best_class, "0"),
    TRAINING_KEYS_FOLLOW,
    HEAD_AUGMENTATION_KEYS,
    FLOAT_KEY(YoloSettings, ignore_thresh, ".5", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, truth_thresh, "1", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, iou_thresh, "1", 0, NO_LIMIT),
    CHOICE_KEY(YoloSettings, iou_thresh_kind, "iou", overlap_kinds),
    CHOICE_KEY(YoloSettings, iou_loss, "mse", loss_kinds),
    FLOAT_KEY(YoloSettings, iou_normalizer, ".75", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, obj_normalizer, "1", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, cls_normalizer, "1", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, delta_normalizer, "1", 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, max_delta, NULL, 0, NO_LIMIT),
    FLOAT_KEY(YoloSettings, label_smooth_eps, "0", 0, 1),
    FLAG_KEY(YoloSettings, objectness_smooth, "0"),
    FLAG_KEY(YoloSettings, focal_loss, "0"),
    FLOATS_KEY(YoloSettings, counters_per_class, 0, NO_LIMIT),
    OMITTED_KEY("map"),
    IGNORED_KEY("beta1"),
    IGNORED_KEY("uc_normalizer"),
    IGNORED_KEY("show_details"),
    IGNORED_KEY("embedding_layer"),
    IGNORED_KEY("track_history_size"),
    IGNORED_KEY("track_ciou_norm"),
    IGNORED_KEY("sim_thresh"),
    IGNORED_KEY("dets_for_track"),
    IGNORED_KEY("dets_for_show"),
    {0},
};

bool head_take_anchors(Head *head, const Layer *layer, const FloatList *anchors, int count,
                       const IntList *mask, int width, int height, Error *error) {
    if (anchors->count < 2 * count || anchors->count % 2)
        return LAYER_FAIL(
            error, layer, "anchors",
            "anchors has %d numbers, and num=%d needs %d: a width and a height for each; "
            "look for a missing comma, or change num",
            anchors->count, count, 2 * count);
    head->anchor_count = mask->count ? mask->count : count;
    if (head->anchor_count > MAX_HEAD_ANCHORS)
        return LAYER_FAIL(error, layer, mask->count ? "mask" : "num",
                          "%d anchors are over the limit of %d for one head", head->anchor_count,
                          MAX_HEAD_ANCHORS);
    for (int i = 0; i < head->anchor_count; i++) {
        int anchor = mask->count ? mask->items[i] : i;
        if (anchor < 0 || anchor >= count)
            return LAYER_FAIL(
                error, layer, "mask",
                "mask names anchor %d, and num=%d has only 0 to %d; change mask or num", anchor,
                count, count - 1);
        const float *size = anchors->items + 2 * (size_t)anchor;
        head->anchors[i][0] = size[0] / (float)width;
        head->anchors[i][1] = size[1] / (float)height;
    }
    return true;
}

static bool check_channels(const Layer *layer, const Network *network, const Head *head,
                           Error *error) {
    int needed = head->anchor_count * head_slot_values(head);
    if (layer->shape.channels == needed)
        return true;
    const Layer *before = &network->layers[max_int(layer->index - 1, 0)];
    if (before->kind != &convolutional_layer)
        return LAYER_FAIL(
            error, layer, "classes",
            "%d anchors and %d classes need %d channels, and the layer before gives %d",
            head->anchor_count, head->classes, needed, layer->shape.channels);
    return LAYER_FAIL(error, before, "filters",
                      "filters must be %d for %d classes, not %d: the [%s] on line %d has %d "
                      "anchors, each with %d + %d values",
                      needed, head->classes, layer->shape.channels, layer->kind->name,
                      layer->section->line, head->anchor_count, head_box_values(head) + 1,
                      head->classes);
}

bool layer_set_head(Layer *layer, const Network *network, const Head *head, Error *error) {
    if (!check_channels(layer, network, head, error))
        return false;
    int before = layer->index - 1;
    while (before >= 0 && !network->layers[before].head)
        before--;
    const Layer *other = before < 0 ? NULL : &network->layers[before];
    if (other && other->head->classes != head->classes)
        return LAYER_FAIL(error, layer, "classes",
                          "this head has %d classes and the one on line %d has %d; make them equal",
                          head->classes, other->section->line, other->head->classes);
    layer->head = head;
    return true;
}

// People fit fewer anchors and leave num as it was. Darknet runs such a cfg correctly.
static void lower_num_to_anchors(const Layer *layer, YoloSettings *settings) {
    int given = settings->anchors.count / 2;
    bool enough = given < settings->num && settings->anchors.count % 2 == 0 && settings->mask.count;
    for (int i = 0; i < settings->mask.count; i++)
        enough &= settings->mask.items[i] < given;
    if (!enough)
        return;
    warning("%s: num=%d, but anchors has %d pairs; nn takes num=%d",
            cfg_place(layer->section, "num").text, settings->num, given, given);
    settings->num = given;
}

bool configure_yolo_head(Layer *layer, const Network *network, HeadKind kind, Error *error) {
    YoloSettings *settings = layer->settings;
    lower_num_to_anchors(layer, settings);
    settings->head = (Head){.kind = kind,
                            .classes = settings->classes,
                            .scale_xy = settings->scale_x_y,
                            .new_coords = settings->new_coords,
                            .best_class = settings->best_class,
                            .nms_kind = settings->nms_kind,
                            .nms_beta = settings->beta_nms};
    int counters = settings->counters_per_class.count;
    if (counters && counters != settings->classes)
        return LAYER_FAIL(error, layer, "counters_per_class",
                          "counters_per_class has %d numbers; give one for each of the %d classes",
                          counters, settings->classes);
    return head_take_anchors(&settings->head, layer, &settings->anchors, settings->num,
                             &settings->mask, network->input.width, network->input.height, error) &&
           layer_set_head(layer, network, &settings->head, error);
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    return configure_yolo_head(layer, network, HEAD_YOLO, error);
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    return graph_apply(graph, layer->origin, &yolo_op, layer->head, inputs, 1, layer->shape);
}

const LayerKind yolo_layer = {.name = "yolo",
                              .keys = keys,
                              .settings_size = sizeof(YoloSettings),
                              .configure = configure,
                              .lower = lower};
