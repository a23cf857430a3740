// Activations. Each passes a NaN on, so that an overflow reaches the heads and is reported.
#pragma once

#include "ops/network.h"

typedef enum {
    ACTIVATION_LINEAR,
    ACTIVATION_LEAKY,
    ACTIVATION_RELU,
    ACTIVATION_RELU6,
    ACTIVATION_RELIE,
    ACTIVATION_RAMP,
    ACTIVATION_LOGISTIC,
    ACTIVATION_LOGGY,
    ACTIVATION_TANH,
    ACTIVATION_HARDTAN,
    ACTIVATION_LHTAN,
    ACTIVATION_PLSE,
    ACTIVATION_ELU,
    ACTIVATION_SELU,
    ACTIVATION_SWISH,
    ACTIVATION_MISH,
    ACTIVATION_GELU,
    ACTIVATION_HARD_MISH,
    ACTIVATION_STAIR,
    ACTIVATION_GELU_ERF,
    ACTIVATION_HARD_SIGMOID,
    ACTIVATION_HARD_SWISH,
    // These work across the channels of a pixel.
    ACTIVATION_NORMALIZE_CHANNELS,
    ACTIVATION_CHANNEL_SOFTMAX,
    ACTIVATION_CHANNEL_SOFTMAX_MAXVAL,
} Activation;

extern const char *const activation_names[]; // ends with NULL

// Its settings are an Activation.
extern const Op activation_op;
// Its inputs are the output's gradient and the activation's input.
extern const Op activation_gradient_op;

// `activation` must live as long as the graph. A linear one adds no node.
Tensor graph_activate(Graph *graph, const Layer *layer, const Activation *activation, Tensor input);

PORTABLE bool activation_is_fusable(Activation activation) {
    return activation < ACTIVATION_NORMALIZE_CHANNELS;
}

// Slope 1 between `low` and `high`, and `outer_slope` beyond.
PORTABLE float bent_line(float x, float low, float high, float outer_slope) {
    return x < low ? low + outer_slope * (x - low) : x > high ? high + outer_slope * (x - high) : x;
}

PORTABLE float activate(Activation activation, float x) {
    switch (activation) {
    case ACTIVATION_LEAKY: return x < 0 ? 0.1F * x : x;
    case ACTIVATION_RELU: return x < 0 ? 0 : x;
    case ACTIVATION_RELU6: return x < 0 ? 0 : x > 6 ? 6 : x;
    case ACTIVATION_RELIE: return x < 0 ? 0.01F * x : x;
    case ACTIVATION_RAMP: return (x < 0 ? 0.1F : 1.1F) * x;
    case ACTIVATION_LOGISTIC: return logistic(x);
    case ACTIVATION_LOGGY: return 2 * logistic(x) - 1;
    case ACTIVATION_TANH: return tanhf(x);
    case ACTIVATION_HARDTAN: return x < -1 ? -1 : x > 1 ? 1 : x;
    case ACTIVATION_LHTAN: return bent_line(x, 0, 1, 0.001F);
    case ACTIVATION_PLSE: return bent_line(x / 8 + 0.5F, 0, 1, 0.08F);
    case ACTIVATION_ELU: return x < 0 ? expm1f(x) : x;
    case ACTIVATION_SELU: return 1.0507F * (x < 0 ? 1.6732F * expm1f(x) : x);
    case ACTIVATION_SWISH: return x * logistic(x);
    case ACTIVATION_MISH: return x > 20 ? x : x * tanhf(log1pf(expf(x)));
    case ACTIVATION_GELU: return x * (1 + tanhf(0.797885F * x + 0.035677F * x * x * x)) / 2;
    case ACTIVATION_HARD_MISH: return x <= -2 ? 0 : x <= 0 ? x + x * x / 2 : x;
    case ACTIVATION_STAIR: return floorf(x / 2) + fmodf(fabsf(floorf(x)), 2) * (x - floorf(x));
    case ACTIVATION_GELU_ERF: return x * (1 + erff(0.70710678F * x)) / 2;
    case ACTIVATION_HARD_SIGMOID: return x <= -3 ? 0 : x >= 3 ? 1 : x / 6 + 0.5F;
    case ACTIVATION_HARD_SWISH: return x <= -3 ? 0 : x >= 3 ? x : x * (x / 6 + 0.5F);
    default: return x;
    }
}

// The derivative at x.
PORTABLE float activation_slope(Activation activation, float x) {
    switch (activation) {
    case ACTIVATION_LEAKY: return x > 0 ? 1 : 0.1F;
    case ACTIVATION_RELU: return x > 0 ? 1 : 0;
    case ACTIVATION_RELU6: return x > 0 && x < 6 ? 1 : 0;
    case ACTIVATION_RELIE: return x > 0 ? 1 : 0.01F;
    case ACTIVATION_RAMP: return x > 0 ? 1.1F : 0.1F;
    case ACTIVATION_LOGISTIC: return logistic(x) * logistic(-x);
    case ACTIVATION_LOGGY: return 2 * logistic(x) * logistic(-x);
    case ACTIVATION_TANH: return 1 - tanhf(x) * tanhf(x);
    case ACTIVATION_HARDTAN: return x > -1 && x < 1 ? 1 : 0;
    case ACTIVATION_LHTAN: return x > 0 && x < 1 ? 1 : 0.001F;
    case ACTIVATION_PLSE: return x < -4 || x > 4 ? 0.01F : 0.125F;
    case ACTIVATION_ELU: return x < 0 ? expf(x) : 1;
    case ACTIVATION_SELU: return 1.0507F * (x < 0 ? 1.6732F * expf(x) : 1);
    case ACTIVATION_SWISH: return logistic(x) * (1 + x * logistic(-x));
    case ACTIVATION_MISH: {
        float gate = x > 20 ? 1 : tanhf(log1pf(expf(x)));
        return gate + x * (1 - gate * gate) * logistic(x);
    }
    case ACTIVATION_GELU: {
        float gate = tanhf(0.797885F * x + 0.035677F * x * x * x);
        return (1 + gate + x * (1 - gate * gate) * (0.797885F + 3 * 0.035677F * x * x)) / 2;
    }
    case ACTIVATION_HARD_MISH: return x <= -2 ? 0 : x <= 0 ? 1 + x : 1;
    case ACTIVATION_STAIR: return fmodf(fabsf(floorf(x)), 2);
    case ACTIVATION_GELU_ERF:
        return (1 + erff(0.70710678F * x)) / 2 + 0.39894228F * x * expf(-x * x / 2);
    case ACTIVATION_HARD_SIGMOID: return x > -3 && x < 3 ? 1 / 6.F : 0;
    case ACTIVATION_HARD_SWISH: return x <= -3 ? 0 : x >= 3 ? 1 : x / 3 + 0.5F;
    default: return 1;
    }
}
