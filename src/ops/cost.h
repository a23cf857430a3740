// [cost]: the identity, except that training compares its input with the truth.
#pragma once

typedef enum { COST_SSE, COST_MASKED, COST_SMOOTH } CostType;

typedef struct {
    CostType type;
    float scale;
} CostSettings;
