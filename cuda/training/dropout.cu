// Dropout and dropblock, which drop the same values as plain C does.
#include "kernels/lanes.cuh"
#include "ops/dropout.h"
#include "training/kernels.h"
#include "training/sums.cuh"

namespace {

struct Dropout {
    View input;
    const Progress *progress;
    int layer;
    float probability;

    __device__ Lanes operator()(Site site) const {
        Random random = layer_random(progress, layer, site.picture);
        size_t first = view_pixel_index(&input, 0, site.y, site.x) * input.channels + site.channel;
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] *= dropout_factor(random, probability, first + i);
        return lanes;
    }
};

// A block takes eight channels of a picture.
__global__ void drop_blocks(View input, View output, DropoutSettings settings,
                            const Progress *progress, int layer) {
    __shared__ Square squares[LANES];
    __shared__ float factor;
    int picture = (int)blockIdx.y, channel = (int)blockIdx.x * LANES;
    await_earlier_kernels();
    Random random = layer_random(progress, layer, picture);
    float dropped = 0, all = (float)input.height * (float)input.width * (float)input.channels;
    for (int c = (int)threadIdx.x; c < input.channels; c += BLOCK_THREADS) {
        Square square = dropped_square(&settings, progress, &input, random_branch(random, c));
        dropped += (float)(square.side * square.side);
        if (c / LANES == blockIdx.x)
            squares[c % LANES] = square;
    }
    dropped = sum_over_block<BLOCK_THREADS>(dropped);
    if (threadIdx.x == 0)
        factor = all / (all - dropped);
    __syncthreads();
    for (int place = (int)threadIdx.x; place < input.width * input.height; place += BLOCK_THREADS) {
        int y = place / input.width, x = place % input.width;
        size_t pixel = view_pixel_index(&input, picture, y, x);
        Lanes lanes = load_lanes(input, pixel, channel);
        FOR_LANES (i)
            lanes.at[i] = square_covers(squares[i], y, x) ? 0 : lanes.at[i] * factor;
        store_lanes(output, pixel, channel, lanes);
    }
}

} // namespace

cudaError_t launch_dropout(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0],
                      Dropout{step->inputs[0], progress_in(&step->inputs[1]),
                              step->node->origin->index,
                              ((const DropoutSettings *)step->settings)->probability});
}

cudaError_t launch_dropblock(Queue queue, const Step *step) {
    const View &input = step->inputs[0];
    return launch(queue, drop_blocks,
                  {dim3(divide_up(input.channels, LANES), input.batch), BLOCK_THREADS}, input,
                  step->outputs[0], *(const DropoutSettings *)step->settings,
                  progress_in(&step->inputs[1]), step->node->origin->index);
}
