#include "ops/detect.h"

#include "ops/layers.h"
#include "ops/task_aligned.h"

enum { END_TO_END_OBJECTS = 300 };

// In the order of HeadKind, from HEAD_DISTANCES on.
static const char *const decodings[] = {"distances", "yolox", "yolov5", NULL};

#define PART_KEY(key, part)                                                                        \
    [part] = {key, KEY_LAYERS, offsetof(DetectSettings, parts[part]), NULL, -INT_MAX, INT_MAX}

// The parts come first, so that keys[part] is the key of a part.
static const Key keys[] = {
    PART_KEY("boxes", PART_BOXES),
    PART_KEY("scores", PART_SCORES),
    PART_KEY("objectness", PART_OBJECTNESS),
    PART_KEY("keypoints", PART_KEYPOINTS),
    PART_KEY("masks", PART_MASKS),
    PART_KEY("prototypes", PART_PROTOTYPES),
    INT_KEY(YoloSettings, classes, "80", 1, MAX_CHANNELS),
    CHOICE_KEY(DetectSettings, decoding, "distances", decodings),
    INT_KEY(DetectSettings, bins, "1", 1, MAX_HEAD_BINS),
    FLOATS_KEY(DetectSettings, bin_values, -NO_LIMIT, NO_LIMIT),
    FLOATS_KEY(YoloSettings, anchors, 0, NO_LIMIT),
    FLAG_KEY(DetectSettings, end_to_end, "0"),
    FLAG_KEY(YoloSettings, best_class, NULL),
    INT_KEY(DetectSettings, max_objects, NULL, 1, INT_MAX),
    FLOAT_KEY(DetectSettings, min_confidence, "0", 0, 1),
    FLOAT_KEY(DetectSettings, nms_thresh, ".45", 0, 1),
    FLAG_KEY(DetectSettings, agnostic_nms, "0"),
    INT_KEY(DetectSettings, keypoint_values, "3", 2, 3),
    FLOAT_KEY(DetectSettings, keypoint_scale, "2", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(DetectSettings, keypoint_offset, "0", -NO_LIMIT, NO_LIMIT),
    TRAINING_KEYS_FOLLOW,
    INT_KEY(DetectSettings, top_k, "10", 1, MAX_TOP_K),
    FLOAT_KEY(DetectSettings, box_gain, "7.5", 0, NO_LIMIT),
    FLOAT_KEY(DetectSettings, class_gain, ".5", 0, NO_LIMIT),
    FLOAT_KEY(DetectSettings, dfl_gain, "1.5", 0, NO_LIMIT),
    HEAD_AUGMENTATION_KEYS,
    {0},
};

DetectViews detect_views(const HeadView *inputs) {
    DetectViews views = {0};
    for (int i = 0; i < head_input_count(inputs->head); i++)
        views.items[i] = inputs[i].view;
    return views;
}

static bool check_only_head(const Layer *layer, const Network *network, Error *error) {
    for (const Layer *other = network->layers; other < network->layers + network->layer_count;
         other++) {
        const LayerKind *kind = other->kind;
        if (other != layer && (kind == &detect_layer || kind == &yolo_layer ||
                               kind == &region_layer || kind == &gaussian_yolo_layer))
            return LAYER_FAIL(error, layer, NULL,
                              "[detect] takes all scales, and must be the only head; remove the "
                              "[%s] on line %d",
                              kind->name, other->section->line);
    }
    return true;
}

static bool check_lists(const Layer *layer, Error *error) {
    const LayerList *parts = ((const DetectSettings *)layer->settings)->parts;
    int scales = parts[PART_BOXES].count;
    if (scales == 0 || parts[PART_SCORES].count == 0)
        return LAYER_FAIL(error, layer, NULL,
                          "[detect] needs boxes and scores, each with a layer for each scale");
    if (scales > MAX_HEAD_SCALES)
        return LAYER_FAIL(error, layer, "boxes", "%d scales are over the limit of %d", scales,
                          MAX_HEAD_SCALES);
    for (int part = 0; part < PART_PROTOTYPES; part++)
        if (parts[part].count && parts[part].count != scales)
            return LAYER_FAIL(error, layer, keys[part].name,
                              "%s has %d layers and boxes has %d; give each one for each scale",
                              keys[part].name, parts[part].count, scales);
    if (parts[PART_PROTOTYPES].count != (parts[PART_MASKS].count > 0))
        return LAYER_FAIL(error, layer, "prototypes",
                          "masks and prototypes go together, and prototypes is one layer");
    return true;
}

static bool add_inputs(Layer *layer, Head *head, Error *error) {
    const LayerList *parts = ((const DetectSettings *)layer->settings)->parts;
    layer->input_count = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        head->first_input[part] = layer->input_count;
        for (int i = 0; i < parts[part].count; i++)
            if (!layer_add_input(layer, keys[part].name, &parts[part].items[i], error))
                return false;
    }
    head->first_input[PART_COUNT] = layer->input_count;
    return true;
}

static bool take_anchors(const Layer *layer, Head *head, Error *error) {
    const FloatList *anchors = &((const YoloSettings *)layer->settings)->anchors;
    if (head->kind != HEAD_YOLOV5)
        return anchors->count == 0 ||
               LAYER_FAIL(error, layer, "anchors", "only decoding=yolov5 takes anchors");
    if (anchors->count == 0 || anchors->count % (2 * head->scale_count))
        return LAYER_FAIL(
            error, layer, "anchors",
            "anchors has %d numbers; give equally many pairs for each of the %d scales",
            anchors->count, head->scale_count);
    Shape input = layer->network->input;
    if (!head_take_anchors(head, layer, anchors, anchors->count / 2, &(IntList){0}, input.width,
                           input.height, error))
        return false;
    head->anchor_count /= head->scale_count;
    return true;
}

static bool take_bins(const Layer *layer, Head *head, Error *error) {
    const FloatList *values = &((const DetectSettings *)layer->settings)->bin_values;
    if (head->bins > 1 && head->kind != HEAD_DISTANCES)
        return LAYER_FAIL(error, layer, "bins", "only decoding=distances takes bins");
    if (values->count && values->count != head->bins)
        return LAYER_FAIL(error, layer, "bin_values",
                          "bin_values has %d numbers; give one for each of the %d bins",
                          values->count, head->bins);
    for (int i = 0; i < head->bins; i++)
        head->bin_values[i] = values->count ? values->items[i] : (float)i;
    return true;
}

static Shape part_shape(const Layer *layer, const Head *head, int part, int scale) {
    return network_shape(layer->network, layer->inputs[head->first_input[part] + scale]);
}

static bool check_part(const Layer *layer, const Head *head, int part, int scale, Error *error) {
    static const char *const contents[] = {"4 times bins", "one for each class", "one",
                                           "keypoint_values for each keypoint",
                                           "one for each prototype"};
    const int values[] = {4 * head->bins, head->classes, 1,
                          head->keypoint_count * head->keypoint_values, head->mask_count};
    int index = layer->inputs[head->first_input[part] + scale];
    int needed = values[part] * head->anchor_count;
    Shape shape = part_shape(layer, head, part, scale), grid = part_shape(layer, head, 0, scale);
    if (!same_plane(shape, grid))
        return LAYER_FAIL_SHAPE(error, layer, keys[part].name,
                                "layer %d is %dx%d, and the boxes of its scale are %dx%d; list the "
                                "scales in one order",
                                index, shape.width, shape.height, grid.width, grid.height);
    return shape.channels == needed ||
           LAYER_FAIL(error, layer, keys[part].name,
                      "layer %d, on line %d, gives %d channels, and %s needs %d: %s%s", index,
                      layer->network->cfg->sections[index + 1].line, shape.channels,
                      keys[part].name, needed, contents[part],
                      head->anchor_count > 1 ? ", for each anchor" : "");
}

static bool check_parts(const Layer *layer, Head *head, Error *error) {
    if (head_has(head, PART_KEYPOINTS))
        head->keypoint_count = divide_up(part_shape(layer, head, PART_KEYPOINTS, 0).channels,
                                         head->keypoint_values * head->anchor_count);
    if (head_has(head, PART_PROTOTYPES))
        head->mask_count = part_shape(layer, head, PART_PROTOTYPES, 0).channels;
    for (int part = 0; part < PART_PROTOTYPES; part++)
        for (int scale = 0; head_has(head, part) && scale < head->scale_count; scale++)
            if (!check_part(layer, head, part, scale, error))
                return false;
    return true;
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    DetectSettings *settings = layer->settings;
    Head *head = &settings->shared.head;
    bool end_to_end = settings->end_to_end;
    *head =
        (Head){.kind = (HeadKind)(HEAD_DISTANCES + settings->decoding),
               .classes = settings->shared.classes,
               .anchor_count = 1,
               .best_class = cfg_find(layer->section, "best_class") ? settings->shared.best_class
                                                                    : !end_to_end,
               .scale_count = settings->parts[PART_BOXES].count,
               .bins = settings->bins,
               .end_to_end = end_to_end,
               .agnostic_nms = settings->agnostic_nms,
               .max_objects = settings->max_objects || !end_to_end ? settings->max_objects
                                                                   : END_TO_END_OBJECTS,
               .min_confidence = settings->min_confidence,
               .nms_threshold = settings->nms_thresh,
               .keypoint_values = settings->keypoint_values,
               .keypoint_scale = settings->keypoint_scale,
               .keypoint_offset = settings->keypoint_offset};
    if (!check_only_head(layer, network, error) || !check_lists(layer, error) ||
        !add_inputs(layer, head, error) || !take_anchors(layer, head, error) ||
        !take_bins(layer, head, error) || !check_parts(layer, head, error))
        return false;
    layer->shape = network_shape(network, layer->inputs[0]);
    layer->head = head;
    return true;
}

const LayerKind detect_layer = {.name = "detect",
                                .keys = keys,
                                .settings_size = sizeof(DetectSettings),
                                .configure = configure,
                                .lower = lower_identity};
