// Many small tensors in few launches: each row of blocks takes one.
#include "kernels.h"
#include "launch.cuh"
#include "train/exchange.h"

namespace {

constexpr int MOST_PIECES = 64;
constexpr size_t MOST_BLOCKS = 512; // for a piece

struct Pieces {
    const float *inputs[MOST_PIECES];
    float *outputs[MOST_PIECES];
    size_t sizes[MOST_PIECES];
};

__global__ void blend_pieces(BlendFactors blend, const __grid_constant__ Pieces pieces) {
    await_earlier_kernels();
    const float *__restrict__ input = pieces.inputs[blockIdx.y];
    float *__restrict__ output = pieces.outputs[blockIdx.y];
    for (size_t i = thread_index(); i < pieces.sizes[blockIdx.y]; i += gridDim.x * blockDim.x)
        output[i] = blended(blend, &output[i], input[i]);
}

} // namespace

cudaError_t launch_blend(Queue queue, const Step *step) {
    cudaError_t status = cudaSuccess;
    for (int first = 0; first < step->node->input_count && !status; first += MOST_PIECES) {
        int count = min_int(step->node->input_count - first, MOST_PIECES);
        Pieces pieces = {};
        size_t largest = 0;
        for (int i = 0; i < count; i++) {
            const View *input = &step->inputs[first + i];
            pieces.inputs[i] = (const float *)input->data;
            pieces.outputs[i] = (float *)step->outputs[first + i].data;
            pieces.sizes[i] = view_pixel_count(input) * input->channels;
            largest = max_size(largest, pieces.sizes[i]);
        }
        Grid grid = grid_for(min(largest, MOST_BLOCKS * BLOCK_THREADS));
        grid.blocks.y = count;
        status = launch(queue, blend_pieces, grid, *(const BlendFactors *)step->settings, pieces);
    }
    return status;
}
