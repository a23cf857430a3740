// Packing a convolution's weights for one method.
#include "convolution/layouts.cuh"

namespace {

__global__ void pack(Convolution convolution, WeightLayout layout, const float *weights,
                     const float *scale, void *packed, size_t count) {
    if (thread_index() >= count)
        return;
    Source at = source_of(convolution, layout, thread_index());
    int channels = channels_per_group(&convolution), taps = convolution_taps(&convolution);
    float value = 0;
    if (is_weight(convolution, at))
        value = weights[((size_t)at.filter * taps + at.tap) * channels + at.channel] *
                (scale ? scale[at.filter] : 1);
    if (convolution.input.type == VALUE_INT8)
        ((int8_t *)packed)[thread_index()] = (int8_t)__float2int_rn(value);
    else
        store_value(packed, convolution.input.type, thread_index(), value);
}

size_t packed_count(const Convolution *convolution, WeightLayout layout) {
    size_t taps = convolution_taps(convolution),
           rows = round_up(convolution->filters, FILTER_GROUP);
    int depth = layout_channels(convolution, layout);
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
