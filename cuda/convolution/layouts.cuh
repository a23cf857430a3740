// Which weight each place of a packed layout holds.
#pragma once

#include "convolution/convolution.h"
#include "kernels/lanes.cuh"

struct Source {
    int filter, tap, channel; // the channel counts within the filter's own group
};

// Column 8j + 2q + e of a tensor-core result belongs to thread q, which is to hold filter 8q + 2j +
// e.
__device__ inline int filter_in_row(int row) {
    return row / FILTER_GROUP * FILTER_GROUP + row / 2 % 4 * 8 + row / 8 % 4 * 2 + row % 2;
}

__device__ inline Source tiled_source(const Convolution &convolution, WeightLayout layout,
                                      size_t index) {
    int depth = layout_channels(&convolution, layout),
        rows = round_up(convolution.filters, FILTER_GROUP),
        piece = convolution.input.type == VALUE_INT8 ? 16 : 8; // channels in 16 bytes
    int column = (int)(index % depth), row = (int)(index / depth % rows),
        step = (int)(index / depth / rows);
    int filter = filter_in_row(row), taps = convolution_taps(&convolution);
    if (layout == LAYOUT_STEM)
        return {filter, (step * depth + column) / STEM_PITCH, column % STEM_PITCH};
    int channel =
        first_channel_read(&convolution, row / FILTER_GROUP * FILTER_GROUP) + step / taps * depth +
        swizzled_piece(column / piece, row, layout_depth(layout)) * piece + column % piece;
    if (layout == LAYOUT_CHAINED)
        channel = filter_in_row(channel);
    int group = filter / (convolution.filters / convolution.window.groups);
    return {filter, step % taps, channel - group * channels_per_group(&convolution)};
}

__device__ inline Source source_of(const Convolution &convolution, WeightLayout layout,
                                   size_t index) {
    int channels = channels_per_group(&convolution), taps = convolution_taps(&convolution);
    int filters = round_up(convolution.filters, LANES);
    if (layout == LAYOUT_BY_FILTER)
        return {(int)(index / channels / taps), (int)(index / channels % taps),
                (int)(index % channels)};
    if (layout == LAYOUT_BY_TAP)
        return {(int)(index % filters), (int)(index / filters / channels),
                (int)(index / filters % channels)};
    return tiled_source(convolution, layout, index);
}

// The other places hold zeros.
__device__ inline bool is_weight(const Convolution &convolution, Source at) {
    return at.filter < convolution.filters && at.tap < convolution_taps(&convolution) &&
           at.channel >= 0 && at.channel < channels_per_group(&convolution);
}
