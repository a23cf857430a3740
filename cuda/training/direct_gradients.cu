// Any convolution's gradients in any precision, without tensor cores.
#include "kernels/lanes.cuh"
#include "training/convolution_kernels.h"
#include "training/sums.cuh"

namespace {

// The output's row or column that reads `source` with this tap, or -1.
__device__ int window_reader(const Window &window, int source, int stride, int tap, int extent) {
    int start = source - window_source(&window, 0, stride, tap);
    return start >= 0 && start % stride == 0 && start / stride < extent ? start / stride : -1;
}

// A thread for each value.
__global__ void gather_input_gradient(IN_PLACE ConvolutionTensors tensors) {
    const View &input = tensors.input, &output = tensors.output, weights = weights_view(&tensors);
    const Window &window = tensors.window;
    size_t pixel = thread_index() / input.channels;
    await_earlier_kernels();
    if (pixel >= view_pixel_count(&input))
        return;
    int channel = (int)(thread_index() % input.channels), filters = output.channels / window.groups;
    int x = (int)(pixel % input.width), y = (int)(pixel / input.width % input.height),
        picture = (int)(pixel / input.width / input.height);
    int first_filter = channel / weights.channels * filters;
    float sum = tensors.accumulates ? value_at(input, pixel, channel) : 0;
    for (int tap = 0; tap < window.size * window.size; tap++) {
        int v = tap / window.size, u = tap % window.size;
        int row = window_reader(window, y, window.stride_y, v, output.height);
        int column = window_reader(window, x, window.stride_x, u, output.width);
        for (int filter = first_filter; row >= 0 && column >= 0 && filter < first_filter + filters;
             filter++)
            sum += value_at(output, view_pixel_index(&output, picture, row, column), filter) *
                   view_at(&weights, filter, v, u)[channel % weights.channels];
    }
    store_value(input.data, input.type, pixel * input.pitch + channel, sum);
}

// A thread for each weight and slice of the output's rows. Neighbours take the same tap.
__global__ void sum_weight_gradient(IN_PLACE ConvolutionTensors tensors, View partials) {
    const View &input = tensors.input, &output = tensors.output;
    const Window &window = tensors.window;
    size_t index = thread_index() / partials.channels;
    int channel = (int)(thread_index() % partials.channels),
        filter = (int)(index % output.channels);
    int tap = (int)(index / output.channels), v = tap / window.size, u = tap % window.size;
    int source = filter / (output.channels / window.groups) * partials.channels + channel;
    await_earlier_kernels();
    if (v >= window.size)
        return;
    float sum = 0;
    for (int line = (int)blockIdx.y; line < output.batch * output.height; line += gridDim.y) {
        int picture = line / output.height, y = line % output.height;
        int row = window_source(&window, y, window.stride_y, v);
        for (int x = 0; row >= 0 && row < input.height && x < output.width; x++) {
            int column = window_source(&window, x, window.stride_x, u);
            if (column >= 0 && column < input.width)
                sum += value_at(output, view_pixel_index(&output, picture, y, x), filter) *
                       value_at(input, view_pixel_index(&input, picture, row, column), source);
        }
    }
    view_at(&partials, (int)blockIdx.y * output.channels + filter, v, u)[channel] = sum;
}

// A block takes `columns` sites, and its rows of threads share out the slices.
__global__ void add_slices(View first, int slices, View sum, Sites sites, unsigned columns) {
    unsigned index = blockIdx.x * columns + threadIdx.x % columns;
    Site site = sites[min(index, sites.count - 1)];
    Lanes total = {};
    await_earlier_kernels();
#pragma unroll 4
    for (int slice = (int)(threadIdx.x / columns); slice < slices;
         slice += BLOCK_THREADS / columns) {
        Lanes term = load_lanes(first, slice * view_pixel_count(&first) + site.pixel, site.channel);
        FOR_LANES (i)
            total.at[i] += term.at[i];
    }
    if (columns < BLOCK_THREADS)
        FOR_LANES (i)
            total.at[i] = sum_over_block<BLOCK_THREADS>(total.at[i], columns);
    if (threadIdx.x < columns && index < sites.count)
        store_lanes(sum, site.pixel, site.channel, total);
}

size_t value_count(const View &view) {
    return view_pixel_count(&view) * view.channels;
}

cudaError_t launch_input_gradient(Queue queue, const ConvolutionTensors *tensors,
                                  const GradientKernel *, void *) {
    return launch(queue, gather_input_gradient, grid_for(value_count(tensors->input)), *tensors);
}

cudaError_t launch_weight_gradient(Queue queue, const ConvolutionTensors *tensors,
                                   const GradientKernel *kernel, void *workspace) {
    View sum = weights_view(tensors), partials = sum;
    partials.data = workspace;
    Grid grid = grid_for(value_count(sum));
    grid.blocks.y = kernel->slices;
    cudaError_t status = launch(queue, sum_weight_gradient, grid, *tensors, partials);
    return status ? status : launch_add_slices(queue, &partials, kernel->slices, &sum);
}

} // namespace

GradientKernel direct_input_gradient() {
    return {"direct", launch_input_gradient};
}

GradientKernel direct_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    constexpr size_t THREADS_PER_MULTIPROCESSOR = 4096;
    size_t count = value_count(weights_view(tensors));
    int slices = clamp_int((int)(THREADS_PER_MULTIPROCESSOR * multiprocessors / count), 1,
                           min_int(tensors->output.batch * tensors->output.height, UINT16_MAX));
    return {"direct", launch_weight_gradient, sizeof(float) * count * slices, slices};
}

cudaError_t launch_add_slices(Queue queue, const View *first, int slices, const View *sum) {
    Sites sites(*sum);
    unsigned columns = slices <= 12 ? BLOCK_THREADS : slices <= 48 ? WARP : WARP / 4;
    return launch(queue, add_slices, {(sites.count + columns - 1) / columns, BLOCK_THREADS}, *first,
                  slices, *sum, sites, columns);
}
