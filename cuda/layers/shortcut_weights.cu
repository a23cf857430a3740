// The gradient of a weighted shortcut's weights.
#include "layers/operands.cuh"
#include "ops/shortcut.h"

namespace {

// A block takes one channel of one term.
__global__ void correlate(IN_PLACE Operands<NoSettings> step, float *sums) {
    const View &term = step.inputs[blockIdx.y], &gradient = step.inputs[gridDim.y + 1];
    await_earlier_kernels();
    float sum = 0;
    for (size_t pixel = threadIdx.x; pixel < view_pixel_count(&gradient); pixel += BLOCK_THREADS) {
        Element at = numbered_element(gradient, pixel * gradient.channels + blockIdx.x);
        sum += element_value(&gradient, at) * shortcut_term(&term, &gradient, at);
    }
    sum = sum_block(sum);
    if (threadIdx.x == 0)
        sums[blockIdx.y * gridDim.x + blockIdx.x] = sum;
}

// A thread takes one channel of the weights, which may stand for all `channels`.
__global__ void gather(const float *sums, int channels, View weights,
                       ShortcutNormalization normalization, View output) {
    await_earlier_kernels();
    int own = (int)thread_index();
    if (own >= output.channels)
        return;
    for (int term = 0; term < output.batch; term++) {
        float sum = 0;
        for (int c = own; c < channels; c += output.channels)
            sum += sums[term * channels + c];
        view_pixel(&output, term)[own] = sum;
    }
    differentiate_normalization(&weights, normalization, own, &output);
}

} // namespace

cudaError_t launch_shortcut_weight_gradient(Queue queue, const Step *step, float *partial_sums) {
    const View &output = step->outputs[0], &weights = step->inputs[output.batch];
    int channels = step->inputs[0].channels;
    cudaError_t status = launch(queue, correlate, {dim3(channels, output.batch), BLOCK_THREADS},
                                Operands<NoSettings>(step), partial_sums);
    return status
               ? status
               : launch(queue, gather, grid_for(output.channels), partial_sums, channels, weights,
                        ((const ShortcutSettings *)step->settings)->weights_normalization, output);
}
