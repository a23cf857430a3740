// With antialiasing= a layer runs at stride 1, and a fixed blur takes its stride.
#pragma once

#include "ops/network.h"

typedef struct {
    int antialiasing; // 0 is no blur, 1 a 3x3 binomial one, 2 a 2x2 mean
    int stride_x, stride_y;
} Blur;

Shape blurred_shape(Shape input, Blur blur);
Tensor graph_blur(Graph *graph, const Layer *layer, Blur blur, Tensor input);
