// The operands of an int8 convolution, in ONNX's QDQ form.
#pragma once

#include "onnx/builder.h"

Name onnx_quantised_activation(OnnxBuilder *onnx, Name x, Interval range);
// `shape` starts with the number of filters.
Name onnx_quantised_weights(OnnxBuilder *onnx, const float *weights, Ints shape);
