// Post-processing: decoding, sorting the candidates, NMS, and the extras of what is kept. Only that
// reaches the host.
#include "kernels/kernels.h"
#include "kernels/lanes.cuh"
#include "ops/extras.h"

namespace {

constexpr int SUPPRESSED = -1, CLASS_BLOCKS = 80, NMS_THREADS = 128, DECODE_THREADS = 64;
constexpr int FIRST_RUN = 1024, RUNS_MERGED = 8;
// NMS here compares all pairs of a class. Above this size the host's spatial index is quicker.
constexpr int MAX_NMS_CLASS = 4096;
constexpr int EXTRAS_BLOCKS = 32, STAGED_COEFFICIENTS = 256;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

// The job's scratch. Each list is [picture][capacity], and blockIdx.y is the picture.
struct Lists {
    DetectionCounts *counts;
    Detection *found, *sorted;
};

__device__ Candidates candidates_of(const Postprocessing &job, const Lists &lists) {
    return {&job, (int)blockIdx.y, &lists.counts[blockIdx.y],
            lists.found + (size_t)blockIdx.y * job.capacity};
}

// A thread looks at each slot's objectness, and the warp shares the classes of those that pass.
__global__ void decode_darknet_head(IN_PLACE Postprocessing job, Lists lists, IN_PLACE Head head,
                                    IN_PLACE View view, int first_slot) {
    int picture = blockIdx.y, index = (int)thread_index();
    Candidates candidates = candidates_of(job, lists);
    bool passes = false;
    await_earlier_kernels();
    if (index < head_slot_count(&head, &view)) {
        Slot slot = head_slot(&head, &view, picture, index);
        if (!isfinite(slot_value(slot, head_box_values(&head))))
            candidates.counts->not_finite = true;
        passes = slot_may_pass(&head, slot_objectness(&head, slot), job.threshold);
    }
    for (unsigned lanes = __ballot_sync(WHOLE_WARP, passes); lanes; lanes &= lanes - 1) {
        int chosen = index - index % WARP + __ffs(lanes) - 1;
        offer_slot(&candidates, &head, head_slot(&head, &view, picture, chosen),
                   first_slot + chosen, threadIdx.x % WARP, WARP);
    }
}

// As largest_logit, for the whole of a pixel.
__device__ float largest_in_pixel(const View &view, size_t pixel) {
    float largest = -INFINITY, poison = 0;
#pragma unroll 4
    for (int channel = 0; channel < view.channels; channel += LANES) {
        Lanes logits = load_lanes(view, pixel, channel);
        FOR_LANES (i) {
            if (channel + i < view.channels) {
                largest = fmaxf(largest, logits.at[i]);
                poison += 0 * logits.at[i];
            }
        }
    }
    return largest + poison;
}

// A thread for each slot of all scales.
__global__ void decode_split_head(IN_PLACE Postprocessing job, Lists lists, IN_PLACE Head head,
                                  IN_PLACE DetectViews views, int slots) {
    await_earlier_kernels();
    if (thread_index() >= slots)
        return;
    Candidates candidates = candidates_of(job, lists);
    Prediction at = prediction_at(&head, &views, blockIdx.y, (int)thread_index());
    Slot scores = prediction_part(&at, PART_SCORES);
    float largest = head.anchor_count == 1 ? largest_in_pixel(*scores.view, at.pixel)
                                           : largest_logit(scores, head.classes);
    offer_prediction(&candidates, &at, largest, (int)thread_index());
}

// Sorts each run of FIRST_RUN: a candidate counts those that precede it. Most pictures have one
// run.
__global__ void sort_runs(Lists lists, int capacity, bool is_agnostic) {
    __shared__ Detection others[BLOCK_THREADS];
    await_earlier_kernels();
    int count = lists.counts[blockIdx.y].candidates, index = (int)thread_index();
    if (count > capacity || index - (int)threadIdx.x >= count)
        return;
    const Detection *found = lists.found + (size_t)blockIdx.y * capacity;
    Detection own = found[min(index, count - 1)];
    int place = index / FIRST_RUN * FIRST_RUN, end = min(place + FIRST_RUN, count);
    for (int first = place; first < end; first += BLOCK_THREADS) {
        others[threadIdx.x] = found[min(first + (int)threadIdx.x, end - 1)];
        __syncthreads();
        for (int i = 0; i < min((int)BLOCK_THREADS, end - first); i++)
            place += detection_precedes(&others[i], &own, is_agnostic);
        __syncthreads();
    }
    if (index < count)
        lists.sorted[(size_t)blockIdx.y * capacity + place] = own;
}

// The first of `low` to `high` - 1 of which `is_before` is false, or `high`.
template <typename Predicate>
__device__ int partition_point(int low, int high, Predicate is_before) {
    while (low < high) {
        int middle = (low + high) / 2;
        if (is_before(middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Merges RUNS_MERGED sorted runs of `found` into one: a candidate finds its rank in each.
__global__ void merge_runs(Lists lists, int capacity, int run, bool is_agnostic) {
    await_earlier_kernels();
    int count = lists.counts[blockIdx.y].candidates, index = (int)thread_index();
    if (count > capacity || index >= count)
        return;
    const Detection *found = lists.found + (size_t)blockIdx.y * capacity;
    Detection own = found[index];
    int place = index - index % (run * RUNS_MERGED), end = min(place + run * RUNS_MERGED, count);
    auto precedes = [&](int i) { return detection_precedes(&found[i], &own, is_agnostic); };
    for (int first = place; first < end; first += run)
        place += partition_point(first, min(first + run, end), precedes) - first;
    lists.sorted[(size_t)blockIdx.y * capacity + place] = own;
}

// Each survivor, in order, strikes out the later ones that overlap it.
__device__ void suppress_range(Detection *sorted, int first, int end, const Nms &nms) {
    for (int i = first; i < end; i++) {
        if (sorted[i].slot == SUPPRESSED)
            continue;
        for (int j = i + 1 + threadIdx.x; j < end; j += blockDim.x)
            if (box_overlap(sorted[i].box, sorted[j].box, nms.kind, nms.beta) > nms.threshold)
                sorted[j].slot = SUPPRESSED;
        __syncthreads();
    }
}

// A block takes a class at a time. Agnostic NMS has one class.
__global__ void suppress(IN_PLACE Postprocessing job, Lists lists, int classes) {
    await_earlier_kernels();
    DetectionCounts *counts = &lists.counts[blockIdx.y];
    size_t offset = (size_t)blockIdx.y * job.capacity;
    Detection *sorted = lists.sorted + offset;
    int count = counts->candidates;
    for (int class_id = blockIdx.x; count <= job.capacity && class_id < classes;
         class_id += gridDim.x) {
        int first = 0, end = count;
        if (classes > 1) {
            first = partition_point(0, count, [&](int i) { return sorted[i].class_id < class_id; });
            end = partition_point(first, count,
                                  [&](int i) { return sorted[i].class_id <= class_id; });
        }
        if (job.nms.threshold <= 0)
            end = job.max_objects && end - first > job.max_objects ? first + job.max_objects : end;
        else if (end - first > MAX_NMS_CLASS)
            counts->needs_nms = true;
        else
            suppress_range(sorted, first, end, job.nms);
        for (int i = first + threadIdx.x; i < end; i += blockDim.x)
            if (sorted[i].slot != SUPPRESSED)
                job.detections[offset + atomicAdd(&counts->kept, 1)] = sorted[i];
    }
}

// As mask_logit, with the coefficients in shared memory.
__device__ float staged_mask_logit(const Extras &extras, const View &prototypes,
                                   const float *coefficients, int cell) {
    size_t pixel = prototype_pixel(&extras, &prototypes, cell);
    float sum = 0;
#pragma unroll 4
    for (int channel = 0; channel < prototypes.channels; channel += LANES) {
        Lanes values = load_lanes(prototypes, pixel, channel);
        FOR_LANES (i)
            if (channel + i < prototypes.channels)
                sum += coefficients[channel + i] * values.at[i];
    }
    return sum;
}

// A block takes a kept object at a time.
__global__ void __launch_bounds__(BLOCK_THREADS)
    write_extras(IN_PLACE Postprocessing job, Lists lists, IN_PLACE Head head,
                 IN_PLACE DetectViews views) {
    __shared__ unsigned long long start;
    __shared__ float coefficients[STAGED_COEFFICIENTS];
    await_earlier_kernels();
    int picture = blockIdx.y, first_logit = first_mask_extra(&head);
    DetectionCounts *counts = &lists.counts[picture];
    bool stages = head.mask_count <= STAGED_COEFFICIENTS;
    for (int kept = blockIdx.x; kept < counts->kept; kept += gridDim.x) {
        Detection *object = &job.detections[(size_t)picture * job.capacity + kept];
        Extras extras = extras_of(&head, &views, &job.placements[picture], picture, object);
        __syncthreads(); // the last object's readers are done
        if (threadIdx.x == 0) {
            start = atomicAdd(&counts->extras, (unsigned long long)extras.count);
            object->first_extra = (int)start;
        }
        for (int i = threadIdx.x; stages && i < head.mask_count; i += blockDim.x)
            coefficients[i] = slot_value(prediction_part(&extras.prediction, PART_MASKS), i);
        __syncthreads();
        if (start + extras.count > job.extra_capacity)
            continue;
        for (int i = threadIdx.x; i < extras.count; i += blockDim.x) {
            float value =
                stages && i >= first_logit
                    ? staged_mask_logit(extras, *detect_view(&head, &views, PART_PROTOTYPES, 0),
                                        coefficients, i - first_logit)
                    : extra_value(&extras, i);
            job.extras[(size_t)picture * job.extra_capacity + start + i] = value;
            if (!isfinite(value))
                counts->not_finite = true;
        }
    }
}

// Copies the counts, or clears them if there is no source. As a kernel it overlaps its neighbours.
__global__ void set_counts(DetectionCounts *counts, const DetectionCounts *source, int count) {
    await_earlier_kernels();
    if (thread_index() < count)
        counts[thread_index()] = source ? source[thread_index()] : DetectionCounts{};
}

Grid for_each_picture(int items, int pictures, unsigned threads = BLOCK_THREADS) {
    Grid grid = grid_for(items, threads);
    grid.blocks.y = pictures;
    return grid;
}

DetectViews views_of(const Postprocessing *job) {
    DetectViews views = {};
    for (int i = 0; i < job->head_count; i++)
        views.items[i] = job->heads[i].view;
    return views;
}

cudaError_t launch_decoding(Queue queue, const Postprocessing *job, const Lists &lists) {
    if (head_is_split(job->heads->head)) {
        DetectViews views = views_of(job);
        int slots = detect_slot_count(job->heads->head, &views);
        return launch(queue, decode_split_head,
                      for_each_picture(slots, job->picture_count, DECODE_THREADS), *job, lists,
                      *job->heads->head, views, slots);
    }
    cudaError_t status = cudaSuccess;
    for (int i = 0, first_slot = 0; !status && i < job->head_count; i++) {
        const HeadView &input = job->heads[i];
        int slots = head_slot_count(input.head, &input.view);
        status = launch(queue, decode_darknet_head, for_each_picture(slots, job->picture_count),
                        *job, lists, *input.head, input.view, first_slot);
        first_slot += slots;
    }
    return status;
}

// Each merge swaps the two lists.
cudaError_t launch_sort(Queue queue, const Postprocessing *job, Lists &lists) {
    Grid grid = for_each_picture(job->capacity, job->picture_count);
    cudaError_t status = launch(queue, sort_runs, grid, lists, job->capacity, job->nms.is_agnostic);
    for (int run = FIRST_RUN; !status && run < job->capacity; run *= RUNS_MERGED) {
        lists = {lists.counts, lists.sorted, lists.found};
        status = launch(queue, merge_runs, grid, lists, job->capacity, run, job->nms.is_agnostic);
    }
    return status;
}

} // namespace

cudaError_t launch_postprocess(Queue queue, const Postprocessing *job) {
    unsigned pictures = job->picture_count;
    const Head *head = job->heads->head;
    int classes = job->nms.is_agnostic ? 1 : head->classes;
    Lists lists = {(DetectionCounts *)job->scratch};
    lists.found = (Detection *)(lists.counts + pictures);
    lists.sorted = lists.found + (size_t)pictures * job->capacity;
    cudaError_t status =
        launch(queue, set_counts, grid_for(pictures), lists.counts, nullptr, pictures);
    if (!status)
        status = launch_decoding(queue, job, lists);
    if (!status)
        status = launch_sort(queue, job, lists);
    if (!status)
        status =
            launch(queue, suppress, {dim3(min_int(classes, CLASS_BLOCKS), pictures), NMS_THREADS},
                   *job, lists, classes);
    if (!status && job->extra_capacity)
        status = launch(queue, write_extras, {dim3(EXTRAS_BLOCKS, pictures), BLOCK_THREADS}, *job,
                        lists, *head, views_of(job));
    return status
               ? status
               : launch(queue, set_counts, grid_for(pictures), job->counts, lists.counts, pictures);
}
