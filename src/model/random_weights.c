#include <math.h>

#include "base/alloc.h"
#include "model/weights.h"
#include "ops/convolutional.h"
#include "ops/layers.h"

// With this bias few cells hold an object, as in a trained detector.
#define EMPTY_CELL_BIAS (-4.F)
#define BIAS_BOUND 0.2F

static void fill(Parameter *parameter, Random random, float low, float high) {
    for (size_t i = 0, size = parameter_size(parameter); i < size; i++)
        parameter->values[i] = random_uniform(&random, low, high);
}

static void randomize(Parameter *parameter, Random random, float input_power) {
    float bound = sqrtf(3 / (input_power * (float)parameter->taps * (float)parameter->channels));
    switch (parameter->role) {
    case PARAMETER_WEIGHTS: fill(parameter, random, -bound, bound); break;
    case PARAMETER_BIAS:
    case PARAMETER_MEAN: fill(parameter, random, -BIAS_BOUND, BIAS_BOUND); break;
    default: fill(parameter, random, 0.8F, 1.2F); break;
    }
}

// An estimate of the mean square of a layer's output. It errs high, so that values shrink towards
// the biases rather than grow without bound.
static float output_power(const Layer *layer, const float *powers) {
    if (layer->kind == &convolutional_layer) {
        const ConvolutionalSettings *settings = layer->settings;
        return settings->activation == ACTIVATION_LINEAR ? 1.1F : 0.55F;
    }
    if (layer->kind == &connected_layer || layer->kind == &deconvolutional_layer ||
        layer->kind == &implicit_layer || layer->kind == &crop_layer)
        return 1.1F;
    float sum = 0, most = 0;
    for (int i = 0; i < layer->input_count; i++) {
        sum += powers[layer->inputs[i]];
        most = fmaxf(most, powers[layer->inputs[i]]);
    }
    if (layer->kind == &shortcut_layer)
        return sum;
    return layer->kind == &maxpool_layer ? 2 * most : most;
}

// NULL unless the layer, or the one that it is a slice of, is a convolution with its own weights.
static Parameter *biases_of(Network *network, int index) {
    while (index >= 0 && network->layers[index].kind == &route_layer)
        index = network->layers[index].inputs[0];
    Layer *layer = index < 0 ? NULL : &network->layers[index];
    return layer && layer->kind == &convolutional_layer && layer->parameter_count
               ? layer->parameters
               : NULL;
}

static void empty_the_scales(Network *network, const Layer *layer) {
    for (int scale = 0; scale < layer->head->scale_count; scale++) {
        Parameter *bias =
            biases_of(network, layer->inputs[layer->head->first_input[PART_SCORES] + scale]);
        for (int c = 0; bias && c < bias->channels; c++)
            bias->values[c] += EMPTY_CELL_BIAS;
    }
}

static void lower_objectness(const Head *head, Layer *producer) {
    Parameter *bias = &producer->parameters[0];
    if (producer->kind == &convolutional_layer && producer->parameter_count > 0)
        for (int anchor = 0; anchor < head->anchor_count; anchor++)
            bias->values[head_objectness_channel(head, anchor)] = EMPTY_CELL_BIAS;
}

bool weights_randomize(Network *network, uint64_t seed, Error *error) {
    if (!network_allocate_parameters(network, error))
        return false;
    float *storage = NEW_ARRAY(float, network->layer_count + 1), *powers = storage + 1;
    powers[NETWORK_INPUT] = 1.F / 3;
    for (int i = 0; i < network->layer_count; i++)
        powers[i] = output_power(&network->layers[i], powers);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < network->layer_count; i++) {
        Layer *layer = &network->layers[i];
        Random random = random_branch(random_seeded(seed), (uint64_t)i);
        for (int j = 0; j < layer->parameter_count; j++)
            randomize(&layer->parameters[j], random_branch(random, (uint64_t)j), powers[i - 1]);
    }
    for (int i = 1; i < network->layer_count; i++)
        if (network->layers[i].head && head_is_split(network->layers[i].head))
            empty_the_scales(network, &network->layers[i]);
        else if (network->layers[i].head)
            lower_objectness(network->layers[i].head, &network->layers[i - 1]);
    free(storage);
    return true;
}

// A file starts with a bias of the first layer that has weights.
bool is_first_random_weight(float value) {
    enum { LAYERS_TRIED = 8 };
    for (uint64_t layer = 0; layer < LAYERS_TRIED; layer++) {
        Random random = random_branch(random_branch(random_seeded(WEIGHTS_SEED), layer), 0);
        if (fabsf(value - random_uniform(&random, -BIAS_BOUND, BIAS_BOUND)) < 1e-7F)
            return true;
    }
    return false;
}
