// Moves tensors into the buckets that ranks exchange, and out of them.
#include "ops/collective.h"
#include "training/batches.cuh"
#include "training/kernels.h"

namespace {

constexpr size_t BLOCK_VALUES = 4 * BLOCK_THREADS;

struct Piece {
    const float *input;
    float *output;
    size_t size;
};

__global__ void blend(IN_PLACE JobBatch<Piece> pieces, BlendFactors factors) {
    unsigned block;
    Piece piece = pieces.find(&block);
    await_earlier_kernels();
    size_t end = min((block + 1) * BLOCK_VALUES, piece.size);
    for (size_t i = block * BLOCK_VALUES + threadIdx.x; i < end; i += BLOCK_THREADS)
        piece.output[i] = blended(factors, &piece.output[i], piece.input[i]);
}

} // namespace

cudaError_t launch_blend(Queue queue, const Step *step) {
    cudaError_t status = cudaSuccess;
    for (int next = 0; !status && next < step->node->input_count;) {
        JobBatch<Piece> pieces = {};
        for (; next < step->node->input_count && !pieces.is_full(); next++) {
            const View &input = step->inputs[next];
            size_t size = view_pixel_count(&input) * input.channels;
            pieces.add({(const float *)input.data, (float *)step->outputs[next].data, size},
                       (unsigned)((size + BLOCK_VALUES - 1) / BLOCK_VALUES));
        }
        status = launch(queue, blend, pieces.grid(), pieces, *(const BlendFactors *)step->settings);
    }
    return status;
}
