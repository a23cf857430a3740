// The class names and the input size, which exporters store as Python or JSON literals.
#pragma once

#include "core/names.h"
#include "onnx/import/context.h"

// The stored names if they fit; else COCO's for 80 classes of a detector; else none.
Names onnx_class_names(const Import *import, int classes, bool is_detector);
// False if none is stored.
bool onnx_stored_size(const Import *import, int64_t *height, int64_t *width);
