// Reading an ONNX file and the tensors that it stores.
#pragma once

#include "onnx/import/value.h"

// Sets the import's model and opset.
bool onnx_file_read(Import *import);
// External data is read now.
Value *onnx_file_tensor(Import *import, const Onnx__TensorProto *tensor);
// NULL if there is no such key.
const char *onnx_file_metadata(const Import *import, const char *key);
