// The table of head kinds: how each is decoded in plain C, and its loss.
#pragma once

#include "ops/network.h"
#include "ops/postprocess.h"

typedef struct {
    // Offers the candidates of one picture, and returns the head's number of slots. `inputs` are
    // the head's, and its slots are numbered from `first_slot`.
    int (*decode)(const Candidates *candidates, const HeadView *inputs, int first_slot);
    // Adds the loss over all of the layer's inputs to a training graph. NULL if it has none.
    void (*add_loss)(Graph *graph, const Layer *layer, const Tensor *inputs);
} HeadMethods;

extern const HeadMethods head_kinds[]; // by HeadKind
