// [attention]: multi-head self-attention between the pixels of a picture.
#pragma once

#include "ops/network.h"

// The input's channels are all heads' queries, then their keys, then their values.
typedef struct {
    int heads, key_channels, value_channels; // the last two of one head
    int areas; // equal runs of a picture's pixels, each of which attends only to itself
    float scale;
} Attention;

extern const Op attention_op; // its settings are an Attention
// Its inputs are the output's gradient, then attention's own input.
extern const Op attention_gradient_op;
void attention_backward(Tape *tape, const Node *node, Tensor gradient);

// The pixels that attend to each other. A view is a whole number of such sequences.
PORTABLE int attention_length(const Attention *attention, const View *view) {
    return view->height * view->width / attention->areas;
}

PORTABLE int first_query_channel(const Attention *attention, int head) {
    return head * attention->key_channels;
}

PORTABLE int first_key_channel(const Attention *attention, int head) {
    return (attention->heads + head) * attention->key_channels;
}

PORTABLE int first_value_channel(const Attention *attention, int head) {
    return 2 * attention->heads * attention->key_channels + head * attention->value_channels;
}

// For one picture of this shape.
double attention_flops(const Attention *attention, Shape shape);
