// Opening an ONNX file as a network with its weights. docs/onnx.md says which files are taken.
#pragma once

#include "core/lists.h"
#include "core/names.h"
#include "ops/network.h"

// `overrides` are as --set takes them. `names` stay empty if the file has none and its classes are
// not COCO's.
Network *onnx_import(const char *path, TextList overrides, Names *names, Error *error);
