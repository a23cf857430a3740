// Packing a convolution's weights for one method.
#include "convolution/convolution.h"
#include "kernels/lanes.cuh"

namespace {

struct Source {
    int filter, tap, channel; // the channel counts within the filter's own group
};

// Column 8j + 2q + e of a tensor-core result belongs to thread q, which is to hold filter 8q + 2j +
// e.
__device__ int filter_in_row(int row) {
    return row / FILTER_GROUP * FILTER_GROUP + row / 2 % 4 * 8 + row / 8 % 4 * 2 + row % 2;
}

__device__ Source tiled_source(const Convolution &convolution, WeightLayout layout, size_t index) {
    int depth = layout_depth(layout), rows = round_up(convolution.filters, FILTER_GROUP);
    int column = (int)(index % depth), row = (int)(index / depth % rows),
        step = (int)(index / depth / rows);
    int filter = filter_in_row(row), taps = convolution_taps(&convolution);
    if (layout == LAYOUT_STEM)
        return {filter, (step * depth + column) / STEM_PITCH, column % STEM_PITCH};
    int channel = first_channel_read(&convolution, row / FILTER_GROUP * FILTER_GROUP) +
                  step / taps * depth + swizzled_piece(column / 8, row, depth) * 8 + column % 8;
    int group = filter / (convolution.filters / convolution.window.groups);
    return {filter, step % taps, channel - group * channels_per_group(&convolution)};
}

__device__ Source source_of(const Convolution &convolution, WeightLayout layout, size_t index) {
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

__global__ void pack(Convolution convolution, WeightLayout layout, const float *weights,
                     const float *scale, void *packed, size_t count) {
    if (thread_index() >= count)
        return;
    Source at = source_of(convolution, layout, thread_index());
    int channels = channels_per_group(&convolution), taps = convolution_taps(&convolution);
    float value = 0;
    if (at.filter < convolution.filters && at.tap < taps && at.channel >= 0 &&
        at.channel < channels)
        value = weights[((size_t)at.filter * taps + at.tap) * channels + at.channel] *
                (scale ? scale[at.filter] : 1);
    store_value(packed, convolution.input.type, thread_index(), value);
}

size_t packed_count(const Convolution *convolution, WeightLayout layout) {
    size_t taps = convolution_taps(convolution),
           rows = round_up(convolution->filters, FILTER_GROUP);
    int depth = layout_depth(layout);
    if (layout == LAYOUT_BY_FILTER || layout == LAYOUT_BY_TAP)
        return taps * channels_per_group(convolution) * round_up(convolution->filters, LANES);
    if (layout == LAYOUT_STEM)
        return rows * round_up_size(taps * STEM_PITCH, depth);
    // The last tile of filters may be read past its end.
    return (taps * channel_chunks(convolution, depth) * rows + SHIFT_PADDING) * depth;
}

} // namespace

size_t packed_weight_bytes(const Convolution *convolution, WeightLayout layout) {
    return packed_count(convolution, layout) * value_size(convolution->input.type);
}

// It does not overlap its neighbours, since convolutions read their weights before they wait.
cudaError_t launch_pack_weights(Queue queue, const Convolution *convolution, WeightLayout layout,
                                const float *weights, const float *scale, void *packed) {
    size_t count = packed_count(convolution, layout);
    queue.overlaps_launches = false;
    return launch(queue, pack, grid_for(count), *convolution, layout, weights, scale, packed,
                  count);
}
