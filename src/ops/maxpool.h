// [maxpool].
#pragma once

#include "graph/graph.h"

// Window y starts at row y * stride_y - offset. Cells outside the picture are left out.
typedef struct {
    int size, stride_x, stride_y, offset;
} PoolWindow;

extern const Op maxpool_op;       // its settings are a PoolWindow
extern const Op depth_maxpool_op; // output channel g is the largest of the channels g, g + G, ...

// Unlike fmaxf, it keeps a NaN.
PORTABLE float larger_or_nan(float a, float b) {
    return b > a || isnan(b) ? b : a;
}
