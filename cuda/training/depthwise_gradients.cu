// The gradients of a depthwise convolution in fp16 or bf16.
#include "training/columns.cuh"
#include "training/convolution_kernels.h"

namespace {

using Fp16 = PackedAccess<VALUE_FP16>;
using Bf16 = PackedAccess<VALUE_BF16>;

template <typename Access>
struct InputGradient {
    ConvolutionTensors tensors;
    Divisor stride_x, stride_y;

    // Only every stride-th tap reads a given pixel.
    __device__ Lanes operator()(Site site) const {
        const View &gradient = tensors.output;
        const Window &window = tensors.window;
        Lanes sum =
            tensors.accumulates ? load_lanes(tensors.input, site.pixel, site.channel) : Lanes{};
        unsigned last_row = site.y + window.padding, last_column = site.x + window.padding;
        int first_v = (int)stride_y.split(last_row), first_u = (int)stride_x.split(last_column);
        for (int v = first_v, y = (int)last_row; v < window.size && y >= 0;
             v += window.stride_y, y--) {
            for (int u = first_u, x = (int)last_column; u < window.size && x >= 0;
                 u += window.stride_x, x--) {
                if (y >= gradient.height || x >= gradient.width)
                    continue;
                Lanes term = Access::unpack(Access::load(
                    gradient, view_pixel_index(&gradient, site.picture, y, x), site.channel));
                FOR_LANES (i)
                    sum.at[i] +=
                        term.at[i] *
                        tensors
                            .weights[(min(site.channel + i, gradient.channels - 1) * window.size +
                                      v) *
                                         window.size +
                                     u];
            }
        }
        return sum;
    }
};

// The grid has a layer of blocks for each row of taps.
template <typename Access, int SIZE>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    sum_depthwise(IN_PLACE ConvolutionTensors tensors, Columns columns, Divisor width,
                  Divisor height, float *partials) {
    const View &input = tensors.input;
    const Window &window = tensors.window;
    int v = (int)blockIdx.z;
    Lanes sums[SIZE] = {};
    await_earlier_kernels();
    columns.walk<Access, false, 2>(
        tensors.output, View{}, [&](unsigned picture, const Lanes &gradient, const Lanes &) {
            int x = (int)width.split(picture), y = (int)height.split(picture);
            int row = window_source(&window, y, window.stride_y, v);
#pragma unroll
            for (int u = 0; u < SIZE; u++) {
                int column = window_source(&window, x, window.stride_x, u);
                bool inside = (unsigned)row < (unsigned)input.height &&
                              (unsigned)column < (unsigned)input.width;
                Lanes values = Access::unpack(
                    inside
                        ? Access::load(input, view_pixel_index(&input, (int)picture, row, column),
                                       columns.first_channel())
                        : uint4{});
                FOR_LANES (i)
                    sums[u].at[i] += gradient.at[i] * values.at[i];
            }
        });
#pragma unroll
    for (int u = 0; u < SIZE; u++) {
        float total = columns.sum_rows(sums[u]);
        if (int channel = columns.single_channel(); channel >= 0)
            partials[(((size_t)blockIdx.y * columns.channels + channel) * SIZE + v) * SIZE + u] =
                total;
    }
}

template <typename Access>
bool suits(const ConvolutionTensors *tensors) {
    return Access::suits(tensors->input) && Access::suits(tensors->output);
}

bool is_depthwise(const ConvolutionTensors *tensors) {
    int groups = tensors->window.groups;
    return groups == tensors->input.channels && groups == tensors->output.channels &&
           tensors->window.dilation == 1 && (suits<Fp16>(tensors) || suits<Bf16>(tensors));
}

template <typename Access>
cudaError_t launch_input_gradient(Queue queue, const ConvolutionTensors *tensors,
                                  const GradientKernel *, void *) {
    return launch_map(queue, tensors->input,
                      InputGradient<Access>{*tensors, Divisor(tensors->window.stride_x),
                                            Divisor(tensors->window.stride_y)});
}

template <typename Access>
cudaError_t launch_weight_gradient(Queue queue, const ConvolutionTensors *tensors,
                                   const GradientKernel *kernel, void *workspace) {
    const View &gradient = tensors->output;
    int size = tensors->window.size, count = gradient.channels * size * size;
    Columns columns(queue, gradient);
    columns.slices = kernel->slices;
    Grid grid = columns.grid();
    grid.blocks.z = size;
    View sum = {tensors->weights, VALUE_FP32, 1, 1, 1, count, count}, partials = sum;
    partials.data = workspace;
    cudaError_t status = launch(
        queue, size == 3 ? sum_depthwise<Access, 3> : sum_depthwise<Access, 5>, grid, *tensors,
        columns, Divisor(gradient.width), Divisor(gradient.height), (float *)workspace);
    return status ? status : launch_add_slices(queue, &partials, kernel->slices, &sum);
}

} // namespace

GradientKernel depthwise_input_gradient(const ConvolutionTensors *tensors) {
    if (!is_depthwise(tensors))
        return {};
    return {"depthwise, gathered",
            suits<Fp16>(tensors) ? launch_input_gradient<Fp16> : launch_input_gradient<Bf16>};
}

// All blocks fit on the card at once, so the rows of taps share their pixels in the cache.
GradientKernel depthwise_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    int size = tensors->window.size;
    if (!is_depthwise(tensors) || (size != 3 && size != 5))
        return {};
    Columns columns({nullptr, multiprocessors}, tensors->output);
    int slices =
        clamp_int(2 * multiprocessors / size / (int)columns.groups, 1, (int)columns.slices);
    return {"depthwise",
            suits<Fp16>(tensors) ? launch_weight_gradient<Fp16> : launch_weight_gradient<Bf16>,
            sizeof(float) * slices * columns.channels * size * size, slices};
}
