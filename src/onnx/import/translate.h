// Turns the nodes that the outputs depend on into values.
#pragma once

#include "onnx/import/value.h"

typedef struct {
    Value *input; // N x C x H x W, however the file orders its axes
    bool takes_bytes, size_is_guessed;
    Value **outputs;
    int output_count;
} Translation;

bool translate_graph(Import *import, Translation *translation);
