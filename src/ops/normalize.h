// Batch norm or a bias in training, with the activation and the shortcut that follow it. Only its
// input is kept for the backward pass, which works the rest out again.
#pragma once

#include "ops/activation.h"
#include "ops/batchnorm.h"

// activation(scale * (input - mean) / deviation + bias) + residual
typedef struct {
    bool scales; // or else it has only a bias
    Activation activation;
} Normalization;

// The mini-batch's mean and variance, from the input and the rolling ones, which it moves.
// Its settings are a float, the momentum: the mini-batch's share of the rolling statistics.
enum { STATISTICS_INPUT, STATISTICS_OLD_MEAN, STATISTICS_OLD_VARIANCE };
enum { STATISTICS_MEAN, STATISTICS_VARIANCE, STATISTICS_ROLLING_MEAN, STATISTICS_ROLLING_VARIANCE };
extern const Op statistics_op;
void store_statistics(const Step *step, int channel, double sum, double squares);

// The settings of these three are a Normalization, and their inputs start as batchnorm_op's or
// bias_op's do.

// One more input, if there is one, is the residual.
extern const Op normalize_op;
// One more input is the output's gradient. It gives the gradients of the bias and the scale.
extern const Op normalize_sums_op;
// More inputs are the output's gradient, and what normalize_sums_op gave if the layer scales.
extern const Op normalize_gradient_op;

// `inputs` are those of batchnorm_op or bias_op.
Tensor graph_normalize_in_training(Graph *graph, const Layer *layer, const Tensor *inputs,
                                   bool scales);

// Where those further inputs start.
static inline int normalization_input_count(const Normalization *normalization) {
    return (normalization->scales ? BATCHNORM_VARIANCE : BATCHNORM_BIAS) + 1;
}

// The vectors of one node. With only a bias, the others are NULL.
typedef struct {
    const float *bias, *scale, *mean, *variance;
} NormVectors;

static inline NormVectors norm_vectors(const Step *step) {
    NormVectors vectors = {(const float *)step->inputs[BATCHNORM_BIAS].data, NULL, NULL, NULL};
    if (((const Normalization *)step->settings)->scales) {
        vectors.scale = (const float *)step->inputs[BATCHNORM_SCALE].data;
        vectors.mean = (const float *)step->inputs[BATCHNORM_MEAN].data;
        vectors.variance = (const float *)step->inputs[BATCHNORM_VARIANCE].data;
    }
    return vectors;
}

// The activation's argument is (input - mean) * inverse_deviation * scale + bias.
typedef struct {
    float mean, inverse_deviation, scale, bias;
} ChannelNorm;

PORTABLE ChannelNorm channel_norm(const NormVectors *vectors, int channel) {
    ChannelNorm norm = {0, 1, 1, vectors->bias[channel]};
    if (vectors->scale) {
        norm.mean = vectors->mean[channel];
        norm.inverse_deviation = 1 / sqrtf(vectors->variance[channel] + BATCH_NORM_EPSILON);
        norm.scale = vectors->scale[channel];
    }
    return norm;
}

// The rolling variance is the unbiased one, as cuDNN leaves it for Darknet. It starts at 0, which
// the first mini-batch replaces whole: else the weights of a short run would overflow in use.
PORTABLE void roll_statistics(float *rolling_mean, float *rolling_variance, float mean,
                              float variance, float count, float momentum) {
    float share = *rolling_variance == 0 ? 1 : momentum;
    *rolling_mean += share * (mean - *rolling_mean);
    *rolling_variance += share * (variance * count / fmaxf(count - 1, 1) - *rolling_variance);
}
