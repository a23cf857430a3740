// The metadata of an exported model, in the Python literals that Ultralytics writes.
#pragma once

#include "onnx/builder.h"
#include "onnx/export.h"

// Lines of "net.KEY=VALUE" and "head.KEY=VALUE": what nn does before and after the graph.
#define CFG_KEYS_METADATA "nn_cfg_keys_v1"

void onnx_add_metadata(OnnxBuilder *onnx, const Names *names, OnnxLayout layout);
