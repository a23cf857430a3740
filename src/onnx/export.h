// Writing a network and its weights as an ONNX model. docs/export.md describes the layouts.
#pragma once

#include "core/names.h"
#include "ops/network.h"

typedef enum { LAYOUT_NN, LAYOUT_ULTRALYTICS } OnnxLayout;

typedef struct {
    Names names; // may be empty
    OnnxLayout layout;
    int batch;    // 0 for a dynamic one
    bool is_int8; // a convolution that has an int8_range gets QDQ nodes
} OnnxOptions;

// Whole or not at all.
bool onnx_write(const Network *network, const OnnxOptions *options, const char *path, Error *error);
