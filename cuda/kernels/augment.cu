// Painting training pictures into a network's input.
#include "kernels/kernels.h"
#include "kernels/lanes.cuh"

static __global__ void augment(Augmentation augmentation) {
    const View &input = augmentation.input;
    int index = (int)thread_index(), y = index / input.width, x = index % input.width;
    await_earlier_kernels();
    if (y >= input.height)
        return;
    Rgb colour = augment_pixel(&augmentation, (int)blockIdx.y, y, x);
    if (input.channels == 1)
        colour.values[1] = colour.values[2] = 0;
    store_picture_pixel(input, view_pixel_index(&input, blockIdx.y, y, x),
                        {colour.values[0], colour.values[1], colour.values[2], 0});
}

cudaError_t launch_augment(Queue queue, const Augmentation *augmentation) {
    const View &input = augmentation->input;
    if (input.pitch != 4)
        return cudaErrorNotSupported;
    Grid grid = grid_for((size_t)input.width * input.height);
    grid.blocks.y = input.batch;
    return launch(queue, augment, grid, *augmentation);
}
