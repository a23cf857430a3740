// The loss of [detect], with its assignment. Each kernel has a row of blocks for each picture.
// Atomics only add or compare integers, so a run repeats bit for bit.
#include "ops/detect_loss.h"
#include "training/kernels.h"
#include "training/sums.cuh"

namespace {

constexpr unsigned THREADS = 128;

__device__ float sum_for_all(float value) {
    __shared__ float total;
    value = sum_over_block<THREADS>(value);
    if (threadIdx.x == 0)
        total = value;
    __syncthreads();
    return total;
}

__device__ unsigned block_number() {
    return blockIdx.y * gridDim.x + blockIdx.x;
}

// A warp for each pixel.
__device__ void clear_view(const View &view) {
    unsigned warps = gridDim.x * gridDim.y * (THREADS / WARP);
    for (size_t pixel = (block_number() * THREADS + threadIdx.x) / WARP;
         pixel < view_pixel_count(&view); pixel += warps)
        for (int c = threadIdx.x % WARP; c < view.channels; c += WARP)
            store_value(view.data, view.type, pixel * view.pitch + c, 0);
}

__global__ void __launch_bounds__(THREADS) decode_and_clear(IN_PLACE DetectLoss loss) {
    const Assigner &assigner = loss.assigner;
    int picture = blockIdx.y, number = (int)thread_index();
    await_earlier_kernels();
    for (int i = 0; i < assigner.head.first_input[PART_KEYPOINTS]; i++)
        clear_view(loss.deltas[i]);
    for (int truth = number; truth < assigner.truth_limit; truth += gridDim.x * THREADS)
        *best_match(&assigner, picture, truth) = {};
    if (number >= assigner.prediction_count)
        return;
    Prediction at = prediction_at(&assigner.head, &assigner.views, picture, number);
    assigner.boxes[prediction_index(&assigner, picture, number)] =
        predicted_corners(&assigner, &at);
    assigner.claims[prediction_index(&assigner, picture, number)] = 0;
}

// A block for each truth. Each thread ranks its own candidates, and the block merges their lists.
__global__ void __launch_bounds__(THREADS) claim_predictions(IN_PLACE Assigner assigner) {
    __shared__ unsigned long long winners[MAX_TOP_K];
    int picture = blockIdx.y, truth = blockIdx.x;
    if (threadIdx.x < MAX_TOP_K)
        winners[threadIdx.x] = 0;
    await_earlier_kernels();
    bool is_past_end = false;
    for (int i = threadIdx.x; i <= truth; i += THREADS)
        is_past_end |= truths_in(&assigner.labels, picture)[i].class_id == NO_MORE_TRUTHS;
    if (__syncthreads_or(is_past_end))
        return;
    unsigned long long ranks[MAX_TOP_K + 1];
    for (int i = 0; i <= assigner.top_k; i++)
        ranks[i] = 0;
    rank_candidates(&assigner, picture, truth, threadIdx.x, THREADS, ranks);
    for (int place = 0, next = 0; place < assigner.top_k; place++) {
        unsigned long long rank = ranks[next];
        if (rank)
            atomicMax(&winners[place], rank);
        __syncthreads();
        if (rank && rank == winners[place]) {
            atomicAdd(
                &assigner.claims[prediction_index(&assigner, picture, ranked_prediction(rank))],
                claim_of(truth));
            next++;
        }
    }
}

__global__ void __launch_bounds__(THREADS) match_predictions(IN_PLACE Assigner assigner) {
    int picture = blockIdx.y, number = (int)thread_index();
    await_earlier_kernels();
    if (number >= assigner.prediction_count)
        return;
    Match match = resolve_claims(&assigner, picture, number);
    assigner.matches[prediction_index(&assigner, picture, number)] = match;
    if (match.truth == BACKGROUND)
        return;
    BestMatch *best = best_match(&assigner, picture, match.truth);
    atomicMax(&best->rank, rank_of(match.alignment, number));
    atomicMax(&best->overlap_bits, bits_of(match.overlap));
}

__global__ void __launch_bounds__(THREADS)
    set_targets(IN_PLACE Assigner assigner, float *label_sums) {
    int number = (int)thread_index();
    await_earlier_kernels();
    float sum = sum_over_block<THREADS>(
        number < assigner.prediction_count ? set_target(&assigner, blockIdx.y, number) : 0);
    if (threadIdx.x == 0)
        label_sums[block_number()] = sum;
}

__global__ void __launch_bounds__(THREADS)
    learn_predictions(IN_PLACE DetectLoss loss, const float *label_sums, PartCosts *block_costs) {
    int number = (int)thread_index();
    float label_sum = 0;
    await_earlier_kernels();
    for (unsigned i = threadIdx.x; i < gridDim.x * gridDim.y; i += THREADS)
        label_sum += label_sums[i];
    label_sum = sum_for_all(label_sum);
    PartCosts costs = {};
    if (number < loss.assigner.prediction_count)
        costs = learn_prediction(&loss, blockIdx.y, number, label_sum);
    for (float &part : costs.parts)
        part = sum_over_block<THREADS>(part);
    if (threadIdx.x == 0)
        block_costs[block_number()] = costs;
}

__global__ void __launch_bounds__(THREADS)
    add_costs(const PartCosts *block_costs, unsigned count, float *parts, float *cost) {
    float total = 0;
    await_earlier_kernels();
    for (int part = 0; part < LOSS_PART_COUNT; part++) {
        float sum = 0;
        for (unsigned i = threadIdx.x; i < count; i += THREADS)
            sum += block_costs[i].parts[part];
        total += sum = sum_over_block<THREADS>(sum);
        if (threadIdx.x == 0)
            parts[part] = sum;
    }
    if (threadIdx.x == 0)
        *cost = total;
}

dim3 blocks_for(const Assigner &assigner) {
    return dim3(divide_up(assigner.prediction_count, THREADS), assigner.labels.batch);
}

} // namespace

size_t detect_loss_bytes(Queue, const Step *step) {
    dim3 blocks = blocks_for(assigner_of(step));
    return detect_loss_workspace_bytes(step) +
           (sizeof(float) + sizeof(PartCosts)) * blocks.x * blocks.y;
}

cudaError_t launch_detect_loss(Queue queue, const Step *step, void *workspace) {
    DetectLoss loss = detect_loss_of(step, workspace);
    const Assigner &assigner = loss.assigner;
    Grid predictions = {blocks_for(assigner), THREADS};
    Grid truths = {dim3(assigner.truth_limit, assigner.labels.batch), THREADS};
    unsigned blocks = predictions.blocks.x * predictions.blocks.y;
    auto *label_sums = (float *)((char *)workspace + detect_loss_workspace_bytes(step));
    auto *costs = (PartCosts *)(label_sums + blocks);
    cudaError_t status = launch(queue, decode_and_clear, predictions, loss);
    if (!status)
        status = launch(queue, claim_predictions, truths, assigner);
    if (!status)
        status = launch(queue, match_predictions, predictions, assigner);
    if (!status)
        status = launch(queue, set_targets, predictions, assigner, label_sums);
    if (!status)
        status = launch(queue, learn_predictions, predictions, loss, label_sums, costs);
    return status ? status
                  : launch(queue, add_costs, {1, THREADS}, costs, blocks,
                           (float *)step->outputs[LOSS_PARTS].data,
                           (float *)step->outputs[LOSS_COST].data);
}
