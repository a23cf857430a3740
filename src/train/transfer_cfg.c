// Fits a pretrained detector's cfg to a data set.
#include "train/transfer.h"

#include "base/alloc.h"
#include "ops/layers.h"
#include "ops/yolo.h"
#include "train/anchors.h"

enum { MOSAIC_PICTURES = 4, LEAST_BOX_LIMIT = 16, MOST_BOX_LIMIT = 2000 };
// Darknet's box gradient is inversely proportional to a box's size, so each head's iou_normalizer
// is this many times its anchors' mean side, as a fraction of the input.
#define BOX_WEIGHT 0.47

static CfgSection *section_of(Cfg *cfg, int layer) {
    return &cfg->sections[layer + 1];
}

static int box_limit(const Dataset *dataset) {
    int most = 0;
    for (int i = 0; i < dataset->count; i++)
        most = max_int(most, dataset->samples[i].truths.count);
    return clamp_int(MOSAIC_PICTURES * most, LEAST_BOX_LIMIT, MOST_BOX_LIMIT);
}

// To the boxes as training zooms them, which also gives a small set enough sizes to cluster.
static bool fit_anchors(const Transfer *transfer, int count, BoxSizes *anchors, Error *error) {
    Shape input = {.height = transfer->size, .width = transfer->size};
    BoxSizes boxes = labelled_sizes(&transfer->splits->train, input,
                                    transfer->pretrained->network->settings.letter_box);
    BoxSizes zoomed = {0};
    Random random = random_seeded(transfer->seed);
    for (int i = 0; boxes.count > 0 && i < max_int(boxes.count, 100 * count); i++) {
        BoxSize box = boxes.items[i % boxes.count];
        float zoom = random_uniform(&random, 0.5F, 1.5F);
        APPEND(zoomed.items, zoomed.count,
               (BoxSize){fmaxf(box.width * zoom, 2), fmaxf(box.height * zoom, 2)});
    }
    bool ok = anchors_fit(zoomed, count, transfer->seed, anchors, error);
    free(zoomed.items);
    free(boxes.items);
    return ok;
}

static void set_anchors(CfgSection *section, BoxSizes anchors) {
    char *list = NULL;
    for (int i = 0; i < anchors.count; i++) {
        char *longer = must_format("%s%s%.0f,%.0f", list ? list : "", list ? "," : "",
                                   anchors.items[i].width, anchors.items[i].height);
        free(list);
        list = longer;
    }
    cfg_set(section, "anchors", list);
    cfg_set_number(section, "num", anchors.count);
    free(list);
}

static void fit_yolo_head(const Transfer *transfer, const Layer *layer, BoxSizes anchors,
                          Cfg *cfg) {
    const YoloSettings *keys = layer->settings;
    CfgSection *section = section_of(cfg, layer->index);
    int classes = transfer->splits->names.count, count = layer->head->anchor_count;
    double side = 0;
    for (int i = 0; i < count; i++) {
        BoxSize anchor = anchors.items[keys->mask.count ? keys->mask.items[i] : i];
        side += sqrt((double)anchor.width * anchor.height) / count / transfer->size;
    }
    cfg_set_number(section_of(cfg, layer->index - 1), "filters", count * (5 + classes));
    cfg_set_number(section, "classes", classes);
    set_anchors(section, anchors);
    cfg_set(section, "iou_loss", "ciou");
    cfg_set_number(section, "iou_normalizer", BOX_WEIGHT * side);
    cfg_set_number(section, "iou_thresh", 0.25);
    cfg_set_number(section, "ignore_thresh", 0.6);
    cfg_set_number(section, "max_delta", 3);
    cfg_set_number(section, "max", box_limit(&transfer->splits->train));
    const char *const dropped[] = {"jitter", "resize", "random", "counters_per_class"};
    for (int i = 0; i < COUNT_OF(dropped); i++)
        cfg_remove(section, dropped[i]);
}

static bool fit_yolo_heads(const Transfer *transfer, Cfg *cfg, Error *error) {
    const Network *network = transfer->pretrained->network;
    int count = 0;
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        if (!layer->head)
            continue;
        if (layer->kind != &yolo_layer || i == 0 || layer[-1].kind != &convolutional_layer)
            return LAYER_FAIL(error, layer, NULL,
                              "nn cannot fit this [%s] to new classes; train from a cfg instead",
                              layer->kind->name);
        count = max_int(count, ((const YoloSettings *)layer->settings)->num);
    }
    BoxSizes anchors;
    if (!fit_anchors(transfer, count, &anchors, error))
        return false;
    for (int i = 0; i < network->layer_count; i++)
        if (network->layers[i].head)
            fit_yolo_head(transfer, &network->layers[i], anchors, cfg);
    free(anchors.items);
    return true;
}

static bool fit_detect_head(const Transfer *transfer, const Layer *layer, Cfg *cfg, Error *error) {
    const Head *head = layer->head;
    int classes = transfer->splits->names.count;
    for (int scale = 0; scale < head->scale_count; scale++) {
        const Layer *scores =
            &layer->network->layers[layer->inputs[head->first_input[PART_SCORES] + scale]];
        if (scores->kind != &convolutional_layer)
            return LAYER_FAIL(error, scores, NULL,
                              "nn cannot fit this [%s] to new classes; train from a cfg instead",
                              scores->kind->name);
        cfg_set_number(section_of(cfg, scores->index), "filters", head->anchor_count * classes);
    }
    CfgSection *section = section_of(cfg, layer->index);
    cfg_set_number(section, "classes", classes);
    cfg_set_number(section, "max", box_limit(&transfer->splits->train));
    if (head_has(head, PART_KEYPOINTS) || head_has(head, PART_MASKS))
        note("nn trains the boxes alone, so the new model gives no %s",
             head_has(head, PART_MASKS) ? "masks" : "keypoints");
    const char *const dropped[] = {"keypoints",       "keypoint_values", "keypoint_scale",
                                   "keypoint_offset", "masks",           "prototypes"};
    for (int i = 0; i < COUNT_OF(dropped); i++)
        cfg_remove(section, dropped[i]);
    return true;
}

// An exported network has its batch norm folded into the convolutions. Each that the boxes or the
// scores depend on gets it back, except those that give the head's logits.
static void add_batch_norm(const Network *network, Cfg *cfg) {
    typedef enum { UNUSED, GIVES_LOGITS, HIDDEN } Use;
    Use *uses = NEW_ARRAY(Use, network->layer_count);
    for (int i = network->layer_count - 1; i >= 0; i--) {
        const Layer *layer = &network->layers[i];
        const Head *head = layer->head;
        int count =
            head && head_is_split(head) ? head->first_input[PART_KEYPOINTS] : layer->input_count;
        for (int j = 0; (head || uses[i]) && j < count; j++)
            if (layer->inputs[j] != NETWORK_INPUT && uses[layer->inputs[j]] != GIVES_LOGITS)
                uses[layer->inputs[j]] = head ? GIVES_LOGITS : HIDDEN;
        if (uses[i] == HIDDEN && layer->kind == &convolutional_layer && layer->parameter_count > 0)
            cfg_set_number(section_of(cfg, i), "batch_normalize", 1);
    }
    free(uses);
}

bool transfer_fit_cfg(const Transfer *transfer, Cfg *cfg, Error *error) {
    const Network *network = transfer->pretrained->network;
    const Layer *last = network_last_head(network);
    if (!last)
        return FAIL(error, "%s is not a detector; to train a classifier, give its cfg",
                    network->cfg->path);
    add_batch_norm(network, cfg);
    return head_is_split(last->head) ? fit_detect_head(transfer, last, cfg, error)
                                     : fit_yolo_heads(transfer, cfg, error);
}
