// [connected].
#pragma once

#include "ops/activation.h"
#include "ops/elements.h"

typedef struct {
    int output, batch_normalize;
    Activation activation;
} ConnectedSettings;

// The input is one pixel. Weights have a dense row for each output.
enum { CONNECTED_INPUT, CONNECTED_WEIGHTS };

extern const Op connected_op;
extern const Op connected_input_gradient_op;  // from the gradient and the weights
extern const Op connected_weight_gradient_op; // from the gradient and the input
// Gives the same values in another shape. They keep nn's order, which is that of the weights.
extern const Op reshape_op;

PORTABLE float reshaped_value(const void *settings, const View *inputs, const View *output,
                              Element at) {
    (void)settings;
    int index = (at.y * output->width + at.x) * output->channels + at.channel;
    int pixel = index / inputs->channels;
    Element source = {at.picture, pixel / inputs->width, pixel % inputs->width,
                      index % inputs->channels};
    return element_value(inputs, source);
}
