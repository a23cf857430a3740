// Packing all of a network's weights, at the start of each run.
#include "convolution/layouts.cuh"
#include "train/batches.cuh"
#include "train/convolution_kernels.h"

namespace {

struct Job {
    Packing packing;
    unsigned vectors;
};

__device__ float weight_at(const Packing &packing, Source at) {
    const Convolution &convolution = packing.convolution;
    int channels = channels_per_group(&convolution), taps = convolution_taps(&convolution);
    if (!is_weight(convolution, at))
        return 0;
    if (!packing.is_transposed)
        return packing.source[((size_t)at.filter * taps + at.tap) * channels + at.channel];
    int groups = convolution.window.groups, filters = convolution.filters / groups;
    int group = groups == 1 ? 0 : at.filter / filters;
    size_t row = (size_t)(group * channels + at.channel) * taps + taps - 1 - at.tap;
    return packing.source[row * filters + at.filter - group * filters];
}

// In most layouts a vector holds neighbouring channels of one tap.
__global__ void pack(const __grid_constant__ JobBatch<Job> jobs) {
    unsigned block;
    const Job &job = jobs.find(&block);
    const Convolution &convolution = job.packing.convolution;
    WeightLayout layout = job.packing.layout;
    size_t vector = (size_t)block * BLOCK_THREADS + threadIdx.x;
    await_earlier_kernels();
    if (vector >= job.vectors)
        return;
    Lanes lanes;
    if (layout >= LAYOUT_TILES_OF_32 ||
        (layout == LAYOUT_BY_FILTER && channels_per_group(&convolution) % LANES == 0)) {
        Source first = source_of(convolution, layout, vector * LANES);
        FOR_LANES (i)
            lanes.at[i] = weight_at(job.packing, {first.filter, first.tap, first.channel + i});
        View packed = {(void *)convolution.weights, convolution.input.type, 1, 1, 1, LANES, LANES};
        store_lanes(packed, vector, 0, lanes);
        return;
    }
#pragma unroll 1
    for (size_t i = vector * LANES; i < (vector + 1) * LANES; i++)
        store_value((void *)convolution.weights, convolution.input.type, i,
                    weight_at(job.packing, source_of(convolution, layout, i)));
}

__global__ void do_nothing() {}

} // namespace

// Convolutions read their weights before they wait, so a kernel that overlaps nothing comes last.
cudaError_t launch_packings(Queue queue, const Packing *packings, int count) {
    for (int next = 0; next < count;) {
        JobBatch<Job> jobs = {};
        for (; next < count && !jobs.is_full(); next++) {
            const Packing &packing = packings[next];
            size_t vectors = packed_weight_bytes(&packing.convolution, packing.layout) /
                             value_size(packing.convolution.input.type) / LANES;
            jobs.add({packing, (unsigned)vectors}, grid_for(vectors).blocks.x);
        }
        if (cudaError_t status = launch(queue, pack, jobs.grid(), jobs))
            return status;
    }
    queue.overlaps_launches = false;
    return launch(queue, do_nothing, {1, WARP});
}
