// [upsample]: the nearest pixel times `scale`. A negative stride sums blocks instead.
#pragma once

#include "graph/graph.h"

typedef struct {
    int stride;
    float scale;
} UpsampleSettings;

extern const Op upsample_op; // its settings are the layer's

PORTABLE float upsampled_value(const UpsampleSettings *settings, const View *input, int picture,
                               int y, int x, int channel) {
    int block = max_int(-settings->stride, 1), stride = max_int(settings->stride, 1);
    // As the gradient of block sums, it may have rows and columns that no block took.
    if (y / stride >= input->height || x / stride >= input->width)
        return 0;
    float sum = 0;
    for (int v = 0; v < block; v++) {
        for (int u = 0; u < block; u++) {
            size_t pixel =
                view_pixel_index(input, picture, y / stride * block + v, x / stride * block + u);
            sum += value_load(input->data, input->type, pixel * input->pitch + channel);
        }
    }
    return settings->scale * sum;
}
