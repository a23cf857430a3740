// [maxpool].
#pragma once

#include "ops/antialiasing.h"
#include "ops/elements.h"

// Window y starts at row y * stride_y - offset. Cells outside the picture are left out.
typedef struct {
    int size, stride_x, stride_y, offset;
} PoolWindow;

typedef struct {
    int stride, stride_x, stride_y, size, padding, antialiasing, maxpool_depth, out_channels;
    PoolWindow window;
    Blur blur;
    Shape pooled;
} PoolSettings;

// [local_avgpool] has the same geometry.
// clang-format off
#define POOL_WINDOW_KEYS \
    INT_KEY(PoolSettings, stride, "1", 1, MAX_WINDOW), \
    INT_KEY(PoolSettings, stride_x, NULL, 1, MAX_WINDOW), \
    INT_KEY(PoolSettings, stride_y, NULL, 1, MAX_WINDOW), \
    INT_KEY(PoolSettings, size, NULL, 1, MAX_WINDOW), \
    INT_KEY(PoolSettings, padding, NULL, 0, 2 * MAX_WINDOW)
// clang-format on
bool configure_pool(Layer *layer, const Network *network, Error *error);

// In inference on a GPU a max pool may have several outputs, each of which pools the one before it.
enum { MAX_CHAINED_POOLS = 4 };

extern const Op maxpool_op;       // its settings are a PoolWindow
extern const Op depth_maxpool_op; // output channel g is the largest of the channels g, g + G, ...

// Their inputs are the output's gradient and the pool's input. Of equal values, the first has won.
extern const Op maxpool_gradient_op, depth_maxpool_gradient_op;

// Unlike fmaxf, it keeps a NaN.
PORTABLE float larger_or_nan(float a, float b) {
    return b > a || isnan(b) ? b : a;
}

PORTABLE float depth_maximum(const void *settings, const View *inputs, const View *output,
                             Element at) {
    (void)settings;
    float largest = -INFINITY;
    for (; at.channel < inputs->channels; at.channel += output->channels)
        largest = larger_or_nan(largest, element_value(inputs, at));
    return largest;
}

PORTABLE float depth_maximum_gradient(const void *settings, const View *inputs, const View *output,
                                      Element at) {
    (void)settings;
    const View *gradient = &inputs[0], *input = &inputs[1];
    int group = at.channel % gradient->channels, winner = group;
    for (int c = group; c < output->channels; c += gradient->channels)
        winner = channel_value(input, at, c) > channel_value(input, at, winner) ? c : winner;
    return winner == at.channel ? channel_value(gradient, at, group) : 0;
}
