// Dynamic loss scaling.
#include "kernels/lanes.cuh"
#include "ops/loss_scale.h"
#include "training/batches.cuh"
#include "training/kernels.h"

namespace {

constexpr size_t BLOCK_VALUES = 4 * BLOCK_THREADS;

struct ScaleDelta {
    const LossScale *scale;
    View delta;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(delta, site.pixel, site.channel);
        float factor = scale_factor(scale);
        FOR_LANES (i)
            lanes.at[i] *= factor;
        return lanes;
    }
};

struct Gradient {
    const float *scaled;
    float *values;
    size_t size;
};

__global__ void unscale(IN_PLACE JobBatch<Gradient> gradients, const LossScale *current,
                        float *overflowed) {
    unsigned block;
    Gradient gradient = gradients.find(&block);
    await_earlier_kernels();
    LossScale scale = *current;
    size_t end = min((block + 1) * BLOCK_VALUES, gradient.size);
    for (size_t i = block * BLOCK_VALUES + threadIdx.x; i < end; i += BLOCK_THREADS)
        gradient.values[i] = unscaled_gradient(gradient.scaled[i], &scale, overflowed);
}

__global__ void adjust(LossScale *scale, float *overflowed) {
    await_earlier_kernels();
    adjust_loss_scale(scale, overflowed);
}

} // namespace

cudaError_t launch_scale_delta(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0],
                      ScaleDelta{(const LossScale *)step->inputs[0].data, step->inputs[1]});
}

cudaError_t launch_unscale_gradients(Queue queue, const Step *step) {
    int count = step->node->input_count - UNSCALE_FIRST_INPUT;
    cudaError_t status = cudaSuccess;
    for (int next = 0; !status && next < count;) {
        JobBatch<Gradient> gradients = {};
        for (; next < count && !gradients.is_full(); next++) {
            const View &scaled = step->inputs[UNSCALE_FIRST_INPUT + next];
            size_t size = view_pixel_count(&scaled) * scaled.channels;
            gradients.add({(const float *)scaled.data,
                           (float *)step->outputs[UNSCALE_FIRST_OUTPUT + next].data, size},
                          grid_for(size, BLOCK_VALUES).blocks.x);
        }
        status = launch(queue, unscale, gradients.grid(), gradients,
                        (const LossScale *)step->inputs[0].data, (float *)step->outputs[0].data);
    }
    return status;
}

cudaError_t launch_adjust_loss_scale(Queue queue, const Step *step) {
    return launch(queue, adjust, {1, 1}, (LossScale *)step->outputs[0].data,
                  (float *)step->outputs[1].data);
}
