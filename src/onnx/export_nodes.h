// nn's nodes as ONNX's, in which every value is NCHW.
#pragma once

#include "onnx/builder.h"
#include "ops/activation.h"
#include "ops/attention.h"

// Translates all the nodes of the builder's graph. Fails, naming the layer, at one that it cannot.
bool onnx_add_nodes(OnnxBuilder *onnx, Error *error);

// The value of a tensor that has been translated.
Name onnx_value(OnnxBuilder *onnx, Tensor tensor);

Name onnx_activate(OnnxBuilder *onnx, Activation activation, Name x);
Name onnx_softmax(OnnxBuilder *onnx, Name x, int axis);
Name onnx_attend(OnnxBuilder *onnx, const Attention *attention, Name x, Shape output);
