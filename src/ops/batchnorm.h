// The bias or batch norm that follows a layer's weights.
#pragma once

#include "ops/network.h"

// The inputs of batchnorm_op. bias_op has the first two.
enum { BATCHNORM_INPUT, BATCHNORM_BIAS, BATCHNORM_SCALE, BATCHNORM_MEAN, BATCHNORM_VARIANCE };

extern const Op bias_op, batchnorm_op;

// For `configure`: the three parameters that batch norm has beyond a bias.
void layer_add_batchnorm_parameters(Layer *layer, int channels);

// Adds batch norm if `owner` has its parameters, and else a bias. Layers that share weights have
// another layer as their owner.
Tensor graph_normalize(Graph *graph, const Layer *layer, const Layer *owner, Tensor input);
