// The optimiser, for all the parameters of a bucket at once.
#include "ops/update.h"
#include "training/batches.cuh"
#include "training/kernels.h"

namespace {

constexpr size_t BLOCK_VALUES = 4 * BLOCK_THREADS;

using Parameters = JobBatch<UpdatedParameter>;

__global__ void update(IN_PLACE Parameters parameters, UpdateRule rule, const Progress *current) {
    unsigned block;
    UpdatedParameter parameter = parameters.find(&block);
    await_earlier_kernels();
    Progress progress = *current;
    Debiasing debiasing = debiasing_at(&rule, progress.iteration);
    size_t end = min((block + 1) * BLOCK_VALUES, parameter.size);
    for (size_t i = block * BLOCK_VALUES + threadIdx.x; i < end; i += BLOCK_THREADS)
        update_value(&rule, &progress, debiasing, &parameter, i);
}

} // namespace

cudaError_t launch_update(Queue queue, const Step *step) {
    const auto &settings = *(const Update *)step->settings;
    cudaError_t status = cudaSuccess;
    for (int next = 0; !status && next < settings.count;) {
        Parameters parameters = {};
        for (; next < settings.count && !parameters.is_full(); next++) {
            UpdatedParameter parameter = updated_parameter(step, next);
            parameters.add(parameter,
                           (unsigned)((parameter.size + BLOCK_VALUES - 1) / BLOCK_VALUES));
        }
        status = launch(queue, update, parameters.grid(), parameters, settings.rule,
                        progress_in(&step->inputs[0]));
    }
    return status;
}
