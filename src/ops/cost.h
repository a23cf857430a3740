// [cost]: the identity, except that training compares its input with the targets.
#pragma once

#include "graph/training.h"
#include "ops/elements.h"

typedef enum { COST_SSE, COST_MASKED, COST_SMOOTH } CostType;

typedef struct {
    CostType type;
    float scale;
} CostSettings;

// type=masked skips a target of this value.
#define MASKED_TARGET (-1234.F)

extern const Op cost_loss_op; // its settings are the layer's

// Whether the graph trains on targets, one for each of the layer's values.
bool layer_has_targets(const Graph *graph, const Layer *layer);

PORTABLE float target_at(const View *loss_inputs, Element at) {
    const float *targets = view_pixel(&loss_inputs[LOSS_LABELS], (size_t)at.picture);
    return targets[flat_index(&loss_inputs[LOSS_INPUT], at)];
}

// As in Darknet, `scale` leaves the reported cost alone.
PORTABLE LossTerm cost_loss(const void *settings, const View *inputs, Element at) {
    const CostSettings *cost = (const CostSettings *)settings;
    float target = target_at(inputs, at), miss = target - element_value(&inputs[LOSS_INPUT], at);
    if (cost->type == COST_MASKED && target == MASKED_TARGET)
        miss = 0;
    bool clamped = cost->type == COST_SMOOTH && fabsf(miss) > 1;
    LossTerm term = {cost->scale * (clamped ? copysignf(1, miss) : miss),
                     clamped ? 2 * fabsf(miss) - 1 : miss * miss};
    return term;
}
