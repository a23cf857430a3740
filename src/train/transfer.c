#include "train/transfer.h"

#include <strings.h>

#include "ops/layers.h"
#include "train/checkpoint.h"
#include "train/priors.h"
#include "train/unfold.h"

enum { NO_ROW = -1 };
#define NEW_CLASS_SPREAD 0.01F

static void copy_parameters_that_fit(const Layer *to, const Layer *from) {
    for (const Parameter *own = to->parameters; own < to->parameters + to->parameter_count; own++) {
        const Parameter *old = layer_parameter(from, own->role);
        if (old && old->rows == own->rows && parameter_size(old) == parameter_size(own))
            memcpy(own->values, old->values, sizeof(float) * parameter_size(own));
    }
}

// A filter and its bias. Without a row to copy, it starts near 0 with `bias`.
static void set_filter(const Layer *to, int row, const Layer *from, int from_row, float bias,
                       Random *random) {
    const Parameter *weights = layer_parameter(to, PARAMETER_WEIGHTS);
    const Parameter *old = layer_parameter(from, PARAMETER_WEIGHTS);
    size_t size = (size_t)weights->taps * weights->channels;
    bool copies = from_row != NO_ROW && size == (size_t)old->taps * old->channels;
    for (size_t i = 0; i < size; i++)
        weights->values[row * size + i] =
            copies ? old->values[from_row * size + i]
                   : random_uniform(random, -NEW_CLASS_SPREAD, NEW_CLASS_SPREAD);
    layer_parameter(to, PARAMETER_BIAS)->values[row] =
        copies ? layer_parameter(from, PARAMETER_BIAS)->values[from_row] : bias;
}

static int pretrained_class(const Transfer *transfer, int class_id) {
    const Names *names = &transfer->pretrained->names;
    const char *name = transfer->splits->names.items[class_id];
    bool is_number = name[strspn(name, "0123456789")] == '\0';
    for (int i = 0; !is_number && i < names->count; i++)
        if (strcasecmp(names->items[i], name) == 0)
            return i;
    return NO_ROW;
}

// Each anchor keeps its box and objectness filters.
static void transfer_yolo_head(const Transfer *transfer, const Layer *head, const Layer *old_head,
                               Random *random) {
    int values = head_slot_values(head->head), old_values = head_slot_values(old_head->head);
    for (int row = 0; row < head->head->anchor_count * values; row++) {
        int anchor = row / values, value = row % values;
        int old = value < 5 ? value : pretrained_class(transfer, value - 5);
        if (value >= 5 && old != NO_ROW)
            old += 5;
        bool is_kept = old != NO_ROW && anchor < old_head->head->anchor_count;
        set_filter(head - 1, row, old_head - 1, is_kept ? anchor * old_values + old : NO_ROW,
                   value < 5 ? 0 : class_prior(head->head, head - 1), random);
    }
}

static void transfer_detect_head(const Transfer *transfer, const Layer *head, Random *random) {
    int classes = head->head->classes;
    for (int scale = 0; scale < head->head->scale_count; scale++) {
        int index = head->inputs[head->head->first_input[PART_SCORES] + scale];
        const Layer *scores = &head->network->layers[index];
        const Layer *old_scores = &transfer->pretrained->network->layers[index];
        int old_classes = network_class_count(transfer->pretrained->network);
        for (int row = 0; row < scores->shape.channels; row++) {
            int old = pretrained_class(transfer, row % classes);
            set_filter(scores, row, old_scores,
                       old == NO_ROW ? NO_ROW : row / classes * old_classes + old,
                       class_prior(head->head, scores), random);
        }
    }
}

static void report_kept_classes(const Transfer *transfer) {
    int count = transfer->splits->names.count, kept = 0;
    for (int i = 0; i < count; i++)
        kept += pretrained_class(transfer, i) != NO_ROW;
    if (kept > 0)
        note("%d of the %d classes match the model's by name, and keep their weights", kept, count);
}

bool transfer_weights(const Transfer *transfer, Network *network, Error *error) {
    Network *pretrained = transfer->pretrained->network;
    if (network_class_count(network) != transfer->splits->names.count)
        return FAIL_AS(error, ERROR_USAGE,
                       "--set cannot change the classes, which are the data set's");
    if (!network_initialize(network, transfer->seed, error))
        return false;
    Random random = random_seeded(transfer->seed);
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        copy_parameters_that_fit(layer, &pretrained->layers[i]);
        if (layer->head && head_is_split(layer->head))
            transfer_detect_head(transfer, layer, &random);
        else if (layer->head)
            transfer_yolo_head(transfer, layer, &pretrained->layers[i], &random);
    }
    report_kept_classes(transfer);
    return unfold_batch_norm(network, pretrained, &transfer->splits->train, transfer->seed, error);
}
