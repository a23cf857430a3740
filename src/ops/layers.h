// The table of layer kinds, and the ops that have no settings.
#pragma once

#include "ops/network.h"

enum { MAX_WINDOW = 1024 }; // for sizes, strides and dilations

extern const LayerKind activation_layer, attention_layer, avgpool_layer, batchnorm_layer,
    connected_layer, convolutional_layer, cost_layer, crop_layer, deconvolutional_layer,
    detect_layer, dropout_layer, empty_layer, gaussian_yolo_layer, implicit_layer,
    local_avgpool_layer, local_response_norm_layer, maxpool_layer, normalization_layer,
    region_layer, reorg_layer, reorg3d_layer, route_layer, sam_layer, scale_channels_layer,
    shortcut_layer, softmax_layer, upsample_layer, yolo_layer;

extern const LayerKind *const layer_kinds[]; // ends with NULL
extern const Key no_keys[];

extern const Op avgpool_op, avgpool_gradient_op;
extern const Op zero_op;
extern const Op gradient_sum_op; // of two tensors of one shape
extern const Op copy_op;         // on a GPU it also converts, and reaches the host
extern const Op multiply_op;     // the second input is repeated along each axis where it has size 1
// The product of its two inputs, summed along each axis where the output has size 1.
extern const Op factor_gradient_op;

// For a layer that passes its input on.
Tensor lower_identity(Graph *graph, const Layer *layer, const Tensor *inputs);

bool is_net_section(const char *name);
// By name or alias, or NULL.
const LayerKind *layer_kind_named(const char *name);
const LayerKind *layer_kind_of(const CfgSection *section, Error *error);
