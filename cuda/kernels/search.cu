// Decoding heads, sorting the candidates and suppressing overlaps. Only what is kept reaches the
// host.
#include "kernels/kernels.h"
#include "kernels/launch.cuh"

namespace {

constexpr int SUPPRESSED = -1, CLASS_BLOCKS = 80, SUPPRESS_THREADS = 128;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

// The search's scratch. Each list is [picture][capacity].
struct Lists {
    DetectionCounts *counts;
    Detection *found, *sorted;
};

// The whole warp shares out the classes of one slot.
__device__ void add_candidates(const Search &search, const Lists &lists, const Head &head,
                               Slot slot, int number) {
    int picture = blockIdx.y;
    DetectionCounts *counts = &lists.counts[picture];
    Box box = box_in_picture(slot_box(&head, slot), &search.placements[picture]);
    ScoreTerms terms = slot_score_terms(&head, slot, slot_objectness(&head, slot));
    for (int class_id = threadIdx.x % WARP; class_id < head.classes; class_id += WARP) {
        float score = slot_score(&head, slot, terms, class_id);
        if (!isfinite(score) || !isfinite(box.x + box.y + box.width + box.height))
            counts->not_finite = true;
        if (!(score > search.threshold))
            continue;
        int place = atomicAdd(&counts->candidates, 1);
        if (place < search.capacity)
            lists.found[(size_t)picture * search.capacity + place] = {box, score, class_id, number};
    }
}

// A thread looks at each slot's objectness.
__global__ void decode(IN_PLACE Search search, Lists lists, IN_PLACE Head head, IN_PLACE View view,
                       int first_number) {
    int picture = blockIdx.y, index = (int)thread_index();
    bool passes = false;
    await_earlier_kernels();
    if (index < head_slot_count(&head, &view)) {
        Slot slot = head_slot(&head, &view, picture, index);
        if (!isfinite(slot_value(slot, head_box_values(&head))))
            lists.counts[picture].not_finite = true;
        passes = slot_may_pass(&head, slot_objectness(&head, slot), search.threshold);
    }
    for (unsigned lanes = __ballot_sync(WHOLE_WARP, passes); lanes; lanes &= lanes - 1) {
        int chosen = index - index % WARP + __ffs(lanes) - 1;
        add_candidates(search, lists, head, head_slot(&head, &view, picture, chosen),
                       first_number + chosen);
    }
}

// Each candidate counts those that precede it. Pictures have few, and this takes one launch.
__global__ void sort_candidates(Lists lists, int capacity) {
    __shared__ Detection others[BLOCK_THREADS];
    await_earlier_kernels();
    int count = lists.counts[blockIdx.y].candidates, index = (int)thread_index(), rank = 0;
    if (count > capacity || index - (int)threadIdx.x >= count)
        return;
    const Detection *found = lists.found + (size_t)blockIdx.y * capacity;
    Detection own = found[min(index, count - 1)];
    for (int first = 0; first < count; first += BLOCK_THREADS) {
        others[threadIdx.x] = found[min(first + (int)threadIdx.x, count - 1)];
        __syncthreads();
        for (int i = 0; i < min((int)BLOCK_THREADS, count - first); i++)
            rank += detection_precedes(&others[i], &own);
        __syncthreads();
    }
    if (index < count)
        lists.sorted[(size_t)blockIdx.y * capacity + rank] = own;
}

__device__ int first_of_class(const Detection *sorted, int count, int class_id) {
    int low = 0;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;
        if (sorted[middle].class_id < class_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A block takes a class at a time. Each survivor, in order, strikes out the later ones that overlap
// it.
__global__ void suppress(Search search, Lists lists, int classes, NmsKind kind, float beta) {
    await_earlier_kernels();
    DetectionCounts *counts = &lists.counts[blockIdx.y];
    size_t offset = (size_t)blockIdx.y * search.capacity;
    Detection *sorted = lists.sorted + offset;
    int count = counts->candidates;
    for (int class_id = blockIdx.x; count <= search.capacity && class_id < classes;
         class_id += gridDim.x) {
        int first = first_of_class(sorted, count, class_id),
            end = first_of_class(sorted, count, class_id + 1);
        for (int i = first; search.nms_threshold > 0 && i < end; i++) {
            if (sorted[i].slot == SUPPRESSED)
                continue;
            for (int j = i + 1 + threadIdx.x; j < end; j += blockDim.x)
                if (box_overlap(sorted[i].box, sorted[j].box, kind, beta) > search.nms_threshold)
                    sorted[j].slot = SUPPRESSED;
            __syncthreads();
        }
        for (int i = first + threadIdx.x; i < end; i += blockDim.x)
            if (sorted[i].slot != SUPPRESSED)
                search.detections[offset + atomicAdd(&counts->kept, 1)] = sorted[i];
    }
}

// Copies the counts, or clears them if there is no source. As a kernel it overlaps its neighbours.
__global__ void set_counts(DetectionCounts *counts, const DetectionCounts *source, int count) {
    await_earlier_kernels();
    if (thread_index() < count)
        counts[thread_index()] = source ? source[thread_index()] : DetectionCounts{};
}

Grid for_each_picture(int items, int pictures) {
    Grid grid = grid_for(items);
    grid.blocks.y = pictures;
    return grid;
}

} // namespace

cudaError_t launch_search(Queue queue, const Search *search) {
    int pictures = search->picture_count;
    Lists lists = {(DetectionCounts *)search->scratch};
    lists.found = (Detection *)(lists.counts + pictures);
    lists.sorted = lists.found + (size_t)pictures * search->capacity;
    cudaError_t status =
        launch(queue, set_counts, grid_for(pictures), lists.counts, nullptr, pictures);
    for (int i = 0, number = 0; !status && i < search->head_count; i++) {
        const HeadView &head = search->heads[i];
        int slots = head_slot_count(head.head, &head.view);
        status = launch(queue, decode, for_each_picture(slots, pictures), *search, lists,
                        *head.head, head.view, number);
        number += slots;
    }
    const Head *last = search->heads[search->head_count - 1].head;
    Grid by_class = {dim3(min_int(last->classes, CLASS_BLOCKS), pictures), SUPPRESS_THREADS};
    if (!status)
        status = launch(queue, sort_candidates, for_each_picture(search->capacity, pictures), lists,
                        search->capacity);
    if (!status)
        status = launch(queue, suppress, by_class, *search, lists, last->classes, last->nms_kind,
                        last->nms_beta);
    return status ? status
                  : launch(queue, set_counts, grid_for(pictures), search->counts, lists.counts,
                           pictures);
}
