// Turning values into layers, from an output back to the picture. Each gives NULL or false after a
// failure, and works on a value only once.
#pragma once

#include "onnx/import/evaluate.h"
#include "onnx/import/plan.h"

// Where an element lies in the network.
typedef struct {
    Draft *layer;
    int picture, channel, y, x;
} Location;

// For a value that is computed, not rearranged. Its elements are the layer's, as N x C x H x W.
Draft *lower_layer(Plan *plan, Value *value);
// For any value of N x C x H x W or N x C. Its step is 1 unless `may_skip_pixels`.
Feature *lower_feature(Plan *plan, Value *value, bool may_skip_pixels);
// Fails unless the value is N x C x H x W or N x C, within nn's limits.
bool picture_shape(Import *import, const Value *value, Shape *shape);
bool locate_element(Plan *plan, ValueElement element, Location *location);
// Follows rearrangements and multiplications by a number, which go into the factor. With no
// factor it passes only multiplications by 1, which dynamic quantisation leaves.
ValueElement unscaled_source(Import *import, ValueElement element, double *factor);

Draft *lower_pointwise(Plan *plan, Value *value);
// For an element of a product of two tensors that both depend on the picture.
bool locate_in_attention(Plan *plan, ValueElement element, Location *location);

// The module's path, if the exporter named the node after it. It only makes the cfg readable.
const char *label_of(Import *import, const OnnxNode *node);
// A repeatable choice in [0, count).
int64_t sample_below(int64_t count, int64_t seed);
