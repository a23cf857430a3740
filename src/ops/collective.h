// The ops that share gradients and statistics between ranks.
#pragma once

#include "graph/graph.h"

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
