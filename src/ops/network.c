#include "ops/network.h"

#include "base/alloc.h"
#include "ops/yolo.h"

Shape network_shape(const Network *network, int layer_index) {
    return layer_index == NETWORK_INPUT ? network->input : network->layers[layer_index].shape;
}

const Layer *network_last_head(const Network *network) {
    for (int i = network->layer_count - 1; i >= 0; i--)
        if (network->layers[i].head)
            return &network->layers[i];
    return NULL;
}

int network_class_count(const Network *network) {
    const Layer *last = network_last_head(network);
    return last ? last->head->classes : 0;
}

int network_output_classes(const Network *network) {
    int classes = network_class_count(network);
    return classes ? classes : (int)shape_size(network_shape(network, network->layer_count - 1));
}

float network_nms_threshold(const Network *network) {
    const Layer *last = network_last_head(network);
    return last && head_is_split(last->head) ? last->head->nms_threshold : 0.45F;
}

int network_box_limit(const Network *network) {
    const Layer *last = network_last_head(network);
    return last ? ((const YoloSettings *)last->settings)->max : 0;
}

int network_frozen_layers(const Network *network) {
    int count = network->layer_count;
    while (count > 0 && network->layers[count - 1].common.stopbackward != 1)
        count--;
    return count;
}

size_t network_parameter_size(const Network *network) {
    size_t size = 0;
    for (int i = 0; i < network->layer_count; i++)
        for (int j = 0; j < network->layers[i].parameter_count; j++)
            size += parameter_size(&network->layers[i].parameters[j]);
    return size;
}

bool network_has_parameters(const Network *network, int first, int end) {
    for (int i = first; i < end; i++)
        if (network->layers[i].parameter_count)
            return true;
    return false;
}

bool network_allocate_parameters(Network *network, Error *error) {
    if (network->parameter_values)
        return true;
    float *next = try_alloc(network_parameter_size(network) * sizeof(float), error);
    if (!next)
        return false;
    network->parameter_values = next;
    for (int i = 0; i < network->layer_count; i++) {
        for (int j = 0; j < network->layers[i].parameter_count; j++) {
            Parameter *parameter = &network->layers[i].parameters[j];
            parameter->values = next;
            next += parameter_size(parameter);
        }
    }
    return true;
}
