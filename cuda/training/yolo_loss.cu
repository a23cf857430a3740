// The yolo loss with its assignment of boxes: a thread for each slot.
#include "ops/yolo_loss.h"
#include "training/kernels.h"
#include "training/sums.cuh"

namespace {

constexpr unsigned THREADS = 128;

// A row of blocks for each picture.
dim3 blocks_for(const Step *step) {
    const View &input = step->inputs[LOSS_INPUT];
    const Head &head = ((const YoloLoss *)step->settings)->keys.head;
    return dim3(divide_up(head_slot_count(&head, &input), THREADS), input.batch);
}

template <unsigned COUNT>
__device__ YoloCost total_of(YoloCost cost) {
    return {sum_over_block<COUNT>(cost.squares), sum_over_block<COUNT>(cost.misfit),
            sum_over_block<COUNT>(cost.positives), sum_over_block<COUNT>(cost.objectness_squares),
            sum_over_block<COUNT>(cost.box_squares)};
}

__global__ void __launch_bounds__(THREADS)
    learn_slots(IN_PLACE YoloLoss loss, IN_PLACE YoloTensors tensors, YoloCost *costs) {
    int slot = (int)thread_index();
    YoloCost cost = {};
    await_earlier_kernels();
    if (slot < head_slot_count(&loss.keys.head, &tensors.input))
        cost = yolo_learn_slot(&loss, &tensors, (int)blockIdx.y, slot);
    cost = total_of<THREADS>(cost);
    if (threadIdx.x == 0)
        costs[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = cost;
}

__global__ void add_costs(IN_PLACE YoloSettings keys, const YoloCost *costs, size_t count,
                          float *total, float *parts) {
    YoloCost sums = {};
    await_earlier_kernels();
    for (size_t i = threadIdx.x; i < count; i += BLOCK_THREADS)
        sums = {sums.squares + costs[i].squares, sums.misfit + costs[i].misfit,
                sums.positives + costs[i].positives,
                sums.objectness_squares + costs[i].objectness_squares,
                sums.box_squares + costs[i].box_squares};
    sums = total_of<BLOCK_THREADS>(sums);
    if (threadIdx.x == 0)
        store_yolo_cost(&keys, sums, total, parts);
}

} // namespace

size_t yolo_loss_bytes(Queue, const Step *step) {
    return sizeof(YoloCost) * blocks_for(step).x * blocks_for(step).y;
}

cudaError_t launch_yolo_loss(Queue queue, const Step *step, void *workspace) {
    static_assert(LOSS_DELTA == 0, "launch_zero clears a step's first output");
    const auto &loss = *(const YoloLoss *)step->settings;
    auto *costs = (YoloCost *)workspace;
    dim3 blocks = blocks_for(step);
    cudaError_t status = launch_zero(queue, step);
    if (!status)
        status = launch(queue, learn_slots, {blocks, THREADS}, loss, yolo_tensors(step), costs);
    return status ? status
                  : launch(queue, add_costs, {1, BLOCK_THREADS}, loss.keys, costs,
                           (size_t)blocks.x * blocks.y, (float *)step->outputs[LOSS_COST].data,
                           (float *)step->outputs[LOSS_PARTS].data);
}
