// What a graph does after decoding: top-k or NMS. nn does that itself, so it needs only the
// settings, and the tensors of all boxes and scores that the choice is made from.
#pragma once

#include "onnx/import/value.h"

typedef struct {
    bool has_nms, has_top_k, takes_best_class, ignores_classes;
    double overlap, min_confidence; // 0 if the graph has none
    int64_t max_objects;
    Value **candidates; // to be freed
    int candidate_count;
} Selection;

// Adds what leads to an output. One that is not selective is itself a candidate.
void selection_add(Import *import, Selection *selection, Value *output);
