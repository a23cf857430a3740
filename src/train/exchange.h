// Data-parallel training. Each rank takes a run of an iteration's mini-batches and adds its
// gradients up in buckets. In its last mini-batch each bucket is summed over the ranks as soon as
// it is full, and then updates its weights, while the backward pass goes on.
#pragma once

#include "graph/training.h"

typedef struct Ranks Ranks;

// Sums its output over the ranks, in place. Its settings are the Ranks.
extern const Op all_reduce_op;

typedef struct {
    float kept, taken, added;
} BlendFactors;

// Each output becomes `kept` times itself plus `taken` times the input of the same number, plus
// `added`. All are dense fp32.
extern const Op blend_op;

PORTABLE float blended(BlendFactors blend, const float *output, float input) {
    return (blend.kept == 0 ? 0 : blend.kept * *output) + blend.taken * input + blend.added;
}

// For a graph that has its optimiser. The graph for the last of a rank's mini-batches must lend its
// memory to the graph for the others.
void graph_add_exchange(Graph *graph, Ranks *ranks, int subdivisions, bool is_last);
