// [upsample]: the nearest pixel times `scale`. A negative stride sums blocks instead.
#pragma once

#include "ops/network.h"

typedef struct {
    int stride;
    float scale;
} UpsampleSettings;

extern const Op upsample_op; // its settings are the layer's
