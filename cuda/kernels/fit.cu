// Converting, turning and resizing pictures into a network's input.
#include "kernels/kernels.h"
#include "kernels/lanes.cuh"

template <int CHANNELS>
static __global__ void fit(Fitting fitting) {
    const View &input = fitting.input;
    int index = (int)thread_index(), y = index / input.width, x = index % input.width;
    await_earlier_kernels();
    if (y >= input.height)
        return;
    float values[4] = {};
    fit_pixel(&fitting.placements[blockIdx.y], CHANNELS, y, x, values);
    store_picture_pixel(input, view_pixel_index(&input, blockIdx.y, y, x),
                        {values[0], values[1], values[2], values[3]});
}

cudaError_t launch_fit(Queue queue, const Fitting *fitting) {
    static void (*const kernels[])(Fitting) = {fit<1>, fit<2>, fit<3>, fit<4>};
    const View &input = fitting->input;
    if (input.pitch != 4)
        return cudaErrorNotSupported;
    Grid grid = grid_for((size_t)input.width * input.height);
    grid.blocks.y = fitting->count;
    return launch(queue, kernels[input.channels - 1], grid, *fitting);
}
