// The constants of a convolution whose input is int8. Weights are quantised as in core/quantiser.h.
#include "convolution/filter_constants.h"
#include "kernels/launch.cuh"

namespace {

template <typename Value, typename Join>
__device__ Value join_warp(Value value, Join join) {
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
        value = join(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

// Whether a tap reads padding, for the rows or the columns of one class.
__device__ bool is_padding(const Window &window, BorderClasses classes, int own_class, int stride,
                           int tap, int extent) {
    int position = own_class + (own_class > classes.inner ? classes.last_inner - classes.inner : 0);
    return (unsigned)window_source(&window, position, stride, tap) >= (unsigned)extent;
}

// A warp for each filter.
__global__ void quantise_filters(IN_PLACE Convolution convolution, Quantiser input,
                                 const float *weights, float *scale) {
    const Window &window = convolution.window;
    int filter = blockIdx.x, channels = convolution.input.channels,
        taps = convolution_taps(&convolution);
    weights += (size_t)filter * taps * channels;
    float largest = 0;
    for (int i = threadIdx.x; i < taps * channels; i += WARP)
        largest = fmaxf(largest, fabsf(weights[i]));
    float step =
        fmaxf(join_warp(largest, [](float a, float b) { return fmaxf(a, b); }) / 127, LEAST_SCALE);
    BorderClasses rows = row_classes(&convolution), columns = column_classes(&convolution);
    int *border_sums = (int *)int8_border_sums(&convolution) + filter, total = 0;
    for (int tap = 0; tap < taps; tap++) {
        int levels = 0;
        for (int i = threadIdx.x; i < channels; i += WARP)
            levels += __float2int_rn(weights[tap * channels + i] * (1 / step));
        levels = join_warp(levels, [](int a, int b) { return a + b; });
        total += levels;
        for (int i = threadIdx.x; i < rows.count * columns.count; i += WARP)
            if (is_padding(window, rows, i / columns.count, window.stride_y, tap / window.size,
                           convolution.input.height) ||
                is_padding(window, columns, i % columns.count, window.stride_x, tap % window.size,
                           convolution.input.width))
                border_sums[i * padded_filters(&convolution)] += input.zero_point * levels;
    }
    if (threadIdx.x > 0)
        return;
    float sum_scale = scale[filter] * step * input.scale;
    ((float *)int8_scales(&convolution))[filter] = sum_scale;
    ((float *)convolution.shift)[filter] -= sum_scale * (float)(input.zero_point * total);
    scale[filter] = 1 / step;
}

} // namespace

cudaError_t launch_quantise_filters(Queue queue, const Convolution *convolution,
                                    const float *weights, float *scale) {
    queue.overlaps_launches = false;
    return launch(queue, quantise_filters, {(unsigned)convolution->filters, WARP}, *convolution,
                  convolution->int8->input, weights, scale);
}
