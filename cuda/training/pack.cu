// Packing all of a network's weights, at the start of each run.
#include "convolution/layouts.cuh"
#include "training/batches.cuh"
#include "training/convolution_kernels.h"

namespace {

__device__ void let_later_kernels_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A thread packs one vector for each tap, and those lie `tap_vectors` apart. With 0 the layout has
// no such order, and a thread packs a single vector value by value.
struct Job {
    Packing packing;
    unsigned threads, tap_vectors;

    Job() = default;
    explicit Job(const Packing &own) : packing(own), tap_vectors(0) {
        const Convolution *convolution = &packing.convolution;
        int channels = channels_per_group(convolution);
        threads = (unsigned)(packed_weight_bytes(convolution, packing.layout) /
                             value_size(convolution->input.type) / LANES);
        if (packing.layout == LAYOUT_BY_FILTER && channels % LANES == 0) {
            tap_vectors = channels / LANES;
            threads = convolution->filters * tap_vectors;
        } else if (packing.layout >= LAYOUT_TILES_OF_16) {
            int depth = layout_depth(packing.layout);
            tap_vectors = round_up(convolution->filters, FILTER_GROUP) * depth / LANES;
            threads = channel_chunks(convolution, depth) * tap_vectors;
        }
    }
};

// Where a filter's weights lie in the source.
struct Filter {
    const float *first;
    int tap_step, channel_step, phase = -1;

    __device__ Filter(const Packing &packing, int filter) {
        const Convolution &convolution = packing.convolution;
        int channels = channels_per_group(&convolution), taps = convolution_taps(&convolution);
        int filters = convolution.filters / convolution.window.groups;
        if (packing.arrangement == WEIGHTS_AS_THEY_ARE) {
            first = packing.source + (size_t)filter * taps * channels;
            tap_step = channels;
            channel_step = 1;
        } else if (packing.arrangement == WEIGHTS_TRANSPOSED) {
            first = packing.source +
                    ((size_t)(filter / filters) * channels * taps + taps - 1) * filters +
                    filter % filters;
            tap_step = -filters;
            channel_step = taps * filters;
        } else {
            tap_step = filters / 4;
            channel_step = 9 * tap_step;
            first = packing.source + filter % tap_step;
            phase = filter / tap_step;
        }
    }

    __device__ float weight(int tap, int channel) const {
        if (phase >= 0) {
            int v = phase / 2 + 1 - tap / 2 * 2, u = phase % 2 + 1 - tap % 2 * 2;
            if (v < 0 || u < 0)
                return 0;
            tap = 3 * v + u;
        }
        return __ldg(first + tap * tap_step + (ptrdiff_t)channel * channel_step);
    }
};

__device__ void pack_values(const Packing &packing, size_t vector) {
    const Convolution &convolution = packing.convolution;
#pragma unroll 1
    for (size_t i = vector * LANES; i < (vector + 1) * LANES; i++) {
        Source at = source_of(convolution, packing.layout, i);
        store_value(
            (void *)convolution.weights, convolution.input.type, i,
            is_weight(convolution, at) ? Filter(packing, at.filter).weight(at.tap, at.channel) : 0);
    }
}

__device__ void pack_taps(const Job &job, unsigned thread) {
    const Convolution &convolution = job.packing.convolution;
    View packed = {(void *)convolution.weights, convolution.input.type, 1, 1, 1, LANES, LANES};
    int taps = convolution_taps(&convolution);
    size_t vector =
        (size_t)(thread / job.tap_vectors) * job.tap_vectors * taps + thread % job.tap_vectors;
    Source first = source_of(convolution, job.packing.layout, vector * LANES);
    Filter filter(job.packing, first.filter);
    bool exists[LANES];
    FOR_LANES (i)
        exists[i] = is_weight(convolution, {first.filter, 0, first.channel + i});
#pragma unroll 3
    for (int tap = 0; tap < taps; tap++, vector += job.tap_vectors) {
        Lanes lanes;
        FOR_LANES (i)
            lanes.at[i] = exists[i] ? filter.weight(tap, first.channel + i) : 0;
        store_lanes(packed, vector, 0, lanes);
    }
}

// Nothing here depends on the packing kernel before it, so only the last block waits, at its end.
__global__ void pack(IN_PLACE JobBatch<Job> jobs) {
    unsigned block;
    const Job &job = jobs.find(&block);
    unsigned thread = block * BLOCK_THREADS + threadIdx.x;
    let_later_kernels_start();
    if (thread < job.threads)
        job.tap_vectors ? pack_taps(job, thread) : pack_values(job.packing, thread);
    if (blockIdx.x == gridDim.x - 1)
        await_earlier_kernels();
}

__global__ void do_nothing() {}

} // namespace

// The kernels overlap each other and nothing else. An empty one comes last, since convolutions read
// their weights before they wait.
cudaError_t launch_packings(Queue queue, const Packing *packings, int count) {
    Queue alone = queue;
    alone.overlaps_launches = false;
    for (int next = 0; next < count;) {
        JobBatch<Job> jobs = {};
        bool is_first = next == 0;
        for (; next < count && !jobs.is_full(); next++) {
            Job job(packings[next]);
            jobs.add(job, grid_for(job.threads).blocks.x);
        }
        if (cudaError_t status = launch(is_first ? alone : queue, pack, jobs.grid(), jobs))
            return status;
    }
    return launch(alone, do_nothing, {1, WARP});
}
