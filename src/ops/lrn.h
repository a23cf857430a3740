// Local response normalisation across channels: cuDNN's [local_response_norm], and Darknet's
// [normalization].
#pragma once

#include "ops/elements.h"

enum { NO_CHANNEL = -1 };

// x / (k + weight * sum)^beta, where the sum is of the squares in a window of `size` channels.
typedef struct {
    int size;
    float alpha, beta, k;
    float weight;
    int subtracted_channel; // Darknet's sums all lack the square of one fixed channel
} LrnSettings;

// Their settings are the layer's. The two pairs differ only in how a GPU runs them.
extern const Op lrn_op, lrn_gradient_op, normalization_op, normalization_gradient_op;

// The inputs of a gradient.
enum { LRN_GRADIENT, LRN_INPUT, LRN_OUTPUT };

PORTABLE float lrn_base(const LrnSettings *lrn, const View *input, Element at) {
    int first = max_int(at.channel - (lrn->size - 1) / 2, 0);
    int last = min_int(at.channel + lrn->size / 2, input->channels - 1);
    float sum = 0;
    for (int c = first; c <= last; c++) {
        float value = channel_value(input, at, c);
        sum += value * value;
    }
    if (lrn->subtracted_channel != NO_CHANNEL) {
        float value = channel_value(input, at, lrn->subtracted_channel);
        sum -= value * value;
    }
    return lrn->k + lrn->weight * sum;
}

PORTABLE float lrn_value(const void *settings, const View *inputs, const View *output, Element at) {
    (void)output;
    const LrnSettings *lrn = (const LrnSettings *)settings;
    return element_value(inputs, at) * powf(lrn_base(lrn, inputs, at), -lrn->beta);
}

// The sum of gradient * output / base over the channels from `first` to `last`.
PORTABLE float lrn_feedback(const LrnSettings *lrn, const View *inputs, Element at, int first,
                            int last) {
    float sum = 0;
    last = min_int(last, inputs->channels - 1);
    for (at.channel = max_int(first, 0); at.channel <= last; at.channel++)
        sum += element_value(&inputs[LRN_GRADIENT], at) * element_value(&inputs[LRN_OUTPUT], at) /
               lrn_base(lrn, &inputs[LRN_INPUT], at);
    return sum;
}

// The true derivative: Darknet leaves out the feedback.
PORTABLE float lrn_gradient(const void *settings, const View *inputs, const View *output,
                            Element at) {
    const LrnSettings *lrn = (const LrnSettings *)settings;
    float feedback =
        lrn_feedback(lrn, inputs, at, at.channel - lrn->size / 2, at.channel + (lrn->size - 1) / 2);
    if (at.channel == lrn->subtracted_channel)
        feedback -= lrn_feedback(lrn, inputs, at, 0, output->channels - 1);
    return element_value(&inputs[LRN_GRADIENT], at) *
               powf(lrn_base(lrn, &inputs[LRN_INPUT], at), -lrn->beta) -
           2 * lrn->beta * lrn->weight * element_value(&inputs[LRN_INPUT], at) * feedback;
}
