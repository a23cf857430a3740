// What all layers share: their common keys, inputs and parameters.
#include <math.h>

#include "base/alloc.h"
#include "ops/network.h"

const Key common_keys[] = {
    TEXT_KEY(CommonSettings, name),
    INT_KEY(CommonSettings, stream, "-1", -1, MAX_STREAMS - 1),
    INT_KEY(CommonSettings, wait_stream, "-1", -1, MAX_STREAMS - 1),
    TEXT_KEY(CommonSettings, device),
    CHOICE_KEY(CommonSettings, precision, "auto", precision_names),
    FLOATS_KEY(CommonSettings, int8_range, -NO_LIMIT, NO_LIMIT),
    FLAG_KEY(CommonSettings, dontload, "0"),
    FLAG_KEY(CommonSettings, dontloadscales, "0"),
    TRAINING_KEYS_FOLLOW,
    INT_KEY(CommonSettings, stopbackward, "0", 0, INT_MAX),
    FLAG_KEY(CommonSettings, onlyforward, "0"),
    INT_KEY(CommonSettings, dont_update, "0", 0, INT_MAX),
    INT_KEY(CommonSettings, burnin_update, "0", 0, INT_MAX),
    FLAG_KEY(CommonSettings, train_only_bn, "0"),
    FLOAT_KEY(CommonSettings, learning_rate, "1", 0, NO_LIMIT),
    FLOAT_KEY(CommonSettings, clip, "0", 0, NO_LIMIT),
    {0},
};

enum { MAX_LAYER_INPUTS = 256 };

int layer_referred_to(const Layer *layer, const LayerReference *reference) {
    return reference->layer + (!reference->name && reference->layer < 0 ? layer->index : 0);
}

bool layer_add_input(Layer *layer, const char *key, const LayerReference *reference, Error *error) {
    if (reference->end_channel)
        return LAYER_FAIL(error, layer, key,
                          "%s takes whole layers; put the slice in a [route], and name that", key);
    return layer_add_sliced_input(layer, key, reference, error);
}

bool layer_add_sliced_input(Layer *layer, const char *key, const LayerReference *reference,
                            Error *error) {
    int index = layer_referred_to(layer, reference);
    if (!reference->name && layer->index == 0)
        return LAYER_FAIL(error, layer, key, "the first layer has no earlier layer for %s to name",
                          key);
    if (!reference->name && (index < 0 || index >= layer->index))
        return LAYER_FAIL(error, layer, key,
                          "%s=%d names no earlier layer; in layer %d use 0 to %d, or -1 to -%d",
                          key, reference->layer, layer->index, layer->index - 1, layer->index);
    if (layer->input_count >= MAX_LAYER_INPUTS)
        return LAYER_FAIL(error, layer, key, "%s is over the limit of %d inputs", key,
                          MAX_LAYER_INPUTS);
    APPEND(layer->inputs, layer->input_count, index);
    return true;
}

const Parameter *layer_parameter(const Layer *layer, ParameterRole role) {
    for (int i = 0; i < layer->parameter_count; i++)
        if (layer->parameters[i].role == role)
            return &layer->parameters[i];
    return NULL;
}

void layer_add_parameter(Layer *layer, ParameterRole role, int rows, int taps, int channels) {
    Parameter *parameter = &layer->parameters[layer->parameter_count++];
    float spread = role == PARAMETER_WEIGHTS ? sqrtf(2 / ((float)taps * (float)channels)) : 0;
    *parameter = (Parameter){role,
                             rows,
                             taps,
                             channels,
                             .values = parameter->values, // a resize keeps them
                             .initial_mean = role == PARAMETER_SCALE,
                             .initial_spread = spread};
}
