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

extern const Op lrn_op; // its settings are the layer's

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
