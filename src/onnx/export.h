// Writing a network and its weights as an ONNX model. docs/export.md describes the layouts.
#pragma once

#include "core/names.h"
#include "ops/network.h"

typedef enum { LAYOUT_NN, LAYOUT_ULTRALYTICS } OnnxLayout;

// Whole or not at all.
bool onnx_write(const Network *network, const Names *names, OnnxLayout layout, const char *path,
                Error *error);
