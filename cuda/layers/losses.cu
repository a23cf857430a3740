// The losses that are defined value by value.
#include "layers/operands.cuh"
#include "ops/region_loss.h"
#include "ops/softmax.h"

namespace {

template <typename Settings, LossFunction FUNCTION>
__global__ void map_loss(IN_PLACE Operands<Settings> step, float *partial_sums) {
    await_earlier_kernels();
    float cost = 0;
    for (size_t i = thread_index(); i < element_count(step.output); i += gridDim.x * blockDim.x) {
        Element at = numbered_element(step.output, i);
        LossTerm term = FUNCTION(&step.settings, step.inputs, at);
        store_element(step.output, at, term.delta);
        cost += term.cost;
    }
    cost = sum_block(cost);
    if (threadIdx.x == 0)
        partial_sums[blockIdx.x] = cost;
}

__global__ void add_costs(const float *partial_sums, unsigned count, float *total) {
    await_earlier_kernels();
    float cost = 0;
    for (unsigned i = threadIdx.x; i < count; i += BLOCK_THREADS)
        cost += partial_sums[i];
    cost = sum_block(cost);
    if (threadIdx.x == 0)
        *total = cost;
}

template <typename Settings, LossFunction FUNCTION>
cudaError_t launch_loss(Queue queue, const Step *step, float *partial_sums) {
    Grid grid = grid_for(element_count(step->outputs[LOSS_DELTA]));
    grid.blocks.x = min_int((int)grid.blocks.x, LOSS_PARTIAL_SUMS);
    cudaError_t status =
        launch(queue, map_loss<Settings, FUNCTION>, grid, Operands<Settings>(step), partial_sums);
    return status ? status
                  : launch(queue, add_costs, {1, BLOCK_THREADS}, partial_sums, grid.blocks.x,
                           (float *)step->outputs[LOSS_COST].data);
}

} // namespace

cudaError_t launch_cost_loss(Queue queue, const Step *step, float *partial_sums) {
    return launch_loss<CostSettings, cost_loss>(queue, step, partial_sums);
}

cudaError_t launch_region_loss(Queue queue, const Step *step, float *partial_sums) {
    return launch_loss<RegionSettings, region_loss>(queue, step, partial_sums);
}

cudaError_t launch_softmax_loss(Queue queue, const Step *step, float *partial_sums) {
    return launch_loss<NoSettings, softmax_loss>(queue, step, partial_sums);
}
