// [shortcut]. The output has the shape of the first input; a source adds the channels that both
// have.
#pragma once

#include "ops/activation.h"
#include "ops/elements.h"

typedef enum { WEIGHTS_NONE, WEIGHTS_PER_FEATURE, WEIGHTS_PER_CHANNEL } ShortcutWeights;
typedef enum {
    NORMALIZATION_NONE,
    NORMALIZATION_RELU,
    NORMALIZATION_SOFTMAX
} ShortcutNormalization;

typedef struct {
    LayerList from;
    Activation activation;
    ShortcutWeights weights_type;
    ShortcutNormalization weights_normalization;
} ShortcutSettings;

extern const Op add_op; // of two inputs
// Its inputs are the terms, then their weights: [terms][1][1 or channels]. Its settings are the
// layer's.
extern const Op weighted_sum_op;

typedef struct {
    ShortcutNormalization normalization;
    int index;
    bool is_weighted;
} ShortcutTerm;

// Its inputs are the sum's gradient and any weights. Its settings are a ShortcutTerm.
extern const Op term_gradient_op;
// Its inputs are those of weighted_sum_op, then the sum's gradient.
extern const Op shortcut_weight_gradient_op;

// The source's row or column for one of the output's, or -1. A larger source is sampled, and a
// smaller one is added at every r-th cell.
PORTABLE int shortcut_source(int position, int extent, int source_extent) {
    if (source_extent >= extent)
        return position * (source_extent / extent);
    int ratio = extent / source_extent;
    return position % ratio == 0 && position / ratio < source_extent ? position / ratio : -1;
}

PORTABLE float shortcut_term(const View *source, const View *output, Element at) {
    at.y = shortcut_source(at.y, output->height, source->height);
    at.x = shortcut_source(at.x, output->width, source->width);
    return at.y < 0 || at.x < 0 || at.channel >= source->channels ? 0 : element_value(source, at);
}

// The weight of one term in one channel, after normalisation.
PORTABLE float shortcut_weight(const View *weights, ShortcutNormalization normalization, int term,
                               int channel) {
    const float *values = (const float *)weights->data + (weights->channels > 1 ? channel : 0);
    size_t pitch = weights->pitch;
    if (normalization == NORMALIZATION_NONE)
        return values[term * pitch];
    float largest = -INFINITY, own = 0, sum = 1e-4F;
    for (int i = 0; i < weights->batch; i++)
        largest = fmaxf(largest, values[i * pitch]);
    for (int i = 0; i < weights->batch; i++) {
        float value = values[i * pitch];
        value = normalization == NORMALIZATION_RELU ? fmaxf(value, 0.001F) : expf(value - largest);
        own = i == term ? value : own;
        sum += value;
    }
    return own / sum;
}

PORTABLE float weighted_sum_value(const void *settings, const View *inputs, const View *output,
                                  Element at) {
    const ShortcutSettings *shortcut = (const ShortcutSettings *)settings;
    int terms = shortcut->from.count + 1;
    float sum = 0;
    for (int i = 0; i < terms; i++)
        sum += shortcut_weight(&inputs[terms], shortcut->weights_normalization, i, at.channel) *
               shortcut_term(&inputs[i], output, at);
    return sum;
}

// Sampling a larger source and spreading a smaller one are each other's gradients.
PORTABLE float term_gradient(const void *settings, const View *inputs, const View *output,
                             Element at) {
    const ShortcutTerm *term = (const ShortcutTerm *)settings;
    float gradient = shortcut_term(inputs, output, at);
    if (!term->is_weighted || at.channel >= inputs->channels)
        return gradient;
    return gradient * shortcut_weight(&inputs[1], term->normalization, term->index, at.channel);
}

// Turns the gradients of one channel's normalised weights into those of the stored ones. It leaves
// out how the largest weight moves the 1e-4 in a softmax's divisor.
PORTABLE void differentiate_normalization(const View *weights, ShortcutNormalization normalization,
                                          int channel, const View *gradients) {
    if (normalization == NORMALIZATION_NONE)
        return;
    float shared = 0;
    for (int i = 0; i < weights->batch; i++)
        shared += view_pixel(gradients, (size_t)i)[channel] *
                  shortcut_weight(weights, normalization, i, channel);
    for (int i = 0; i < weights->batch; i++) {
        float slope = shortcut_weight(weights, normalization, i, channel);
        float stored = view_pixel(weights, (size_t)i)[channel];
        if (normalization == NORMALIZATION_RELU)
            slope = stored > 0.001F ? slope / stored : 0;
        float *gradient = view_pixel(gradients, (size_t)i) + channel;
        *gradient = slope * (*gradient - shared);
    }
}
