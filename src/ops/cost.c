#include "ops/cost.h"

#include "ops/layers.h"

static const char *const types[] = {"sse", "masked", "smooth", NULL};

static const Key keys[] = {
    CHOICE_KEY(CostSettings, type, "sse", types),
    FLOAT_KEY(CostSettings, scale, "1", 0, NO_LIMIT),
    IGNORED_KEY("ratio"),
    {0},
};

const LayerKind cost_layer = {
    .name = "cost", .keys = keys, .settings_size = sizeof(CostSettings), .lower = lower_identity};
