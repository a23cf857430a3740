// A network's first two convolutions as one mma.sync kernel, at any width. The tensor between them
// is the network's largest, and here it never leaves shared memory: a block computes its patch from
// the picture instead of loading it.
#include "convolution/mma_kernel.cuh"

namespace {

constexpr int SIZE = 3, TAPS = SIZE * SIZE, STEPS = 3, ROWS = 2;

// Above a patch pixel's offset lie a bit for each row and column of its window that is outside.
constexpr uint32_t OFFSET_MASK = (1 << 20) - 1, ROW_OUTSIDE = 1 << 20, COLUMN_OUTSIDE = 1 << 23,
                   ALWAYS = 1 << 26, IS_PADDING = 1 << 27;

struct Job {
    MmaJob second;
    QuickActivation activation;
    View picture;
    const uint2 *weights;
    const float *shift;
    int stride, padding, weight_rows;
};

// Its source is the corner of the stem's window in the picture.
__device__ __forceinline__ PatchPixel stem_pixel(const Job &job, PatchPlace place) {
    if (!place.exists)
        return {0, place.offset | ~OFFSET_MASK};
    int top = place.y * job.stride - job.padding, left = place.x * job.stride - job.padding;
    uint32_t bits = place.offset | ALWAYS;
#pragma unroll
    for (int i = 0; i < SIZE; i++)
        bits |= ((unsigned)(top + i) < job.picture.height ? 0 : ROW_OUTSIDE << i) |
                ((unsigned)(left + i) < job.picture.width ? 0 : COLUMN_OUTSIDE << i);
    return {(place.picture * job.picture.height + top) * job.picture.width + left, bits};
}

// A warp takes ROWS * 16 pixels of the patch at a time. Four taps make up one mma.
template <ValueType TYPE>
struct StemWarp {
    const Job &job;
    int lane;
    int tap_offsets[STEPS];
    uint32_t tap_bits[STEPS];
    uint2 values[2 * ROWS][STEPS];
    uint32_t places[2 * ROWS];

    __device__ __forceinline__ explicit StemWarp(const Job &own)
        : job(own), lane(threadIdx.x % WARP) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            int tap = 4 * step + lane % 4;
            tap_offsets[step] = tap / SIZE * job.picture.width + tap % SIZE;
            tap_bits[step] =
                tap < TAPS ? ROW_OUTSIDE << tap / SIZE | COLUMN_OUTSIDE << tap % SIZE : ALWAYS;
        }
    }

    // Past the end of the patch, its last pixel is computed again.
    __device__ __forceinline__ void gather(uint32_t table, int first, int count) {
        uint2 mask = {pair_mask(job.picture.channels), pair_mask(job.picture.channels - 2)};
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++) {
            int index = min(first + 8 * i + lane / 4, count - 1);
            PatchPixel at = shared_at<PatchPixel>(table + index * sizeof(PatchPixel));
            places[i] = at.offset;
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const uint2 *source =
                    (const uint2 *)job.picture.data + (at.source + tap_offsets[step]);
                values[i][step] = at.offset & tap_bits[step] ? uint2{} : *source;
            }
        }
#pragma unroll
        for (auto &pixel : values)
#pragma unroll
            for (uint2 &taps : pixel)
                taps = masked(taps, mask);
    }

    // Sixteen of the stem's filters, of which a lane gets four.
    __device__ __forceinline__ void compute_slice(uint32_t patch, int slice) const {
        float4 shift = __ldg((const float4 *)job.shift + 4 * slice + lane % 4);
        const uint2 *weights = job.weights + half_group_row(16 * slice, 0, lane / 4) * 4 + lane % 4;
        Lanes sums[ROWS];
#pragma unroll
        for (Lanes &sum : sums)
            sum = {{shift.x, shift.y, shift.x, shift.y, shift.z, shift.w, shift.z, shift.w}};
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
#pragma unroll
            for (int result = 0; result < 2; result++) {
                uint2 filter = __ldg(weights + step * job.weight_rows * 4 + result * WARP);
#pragma unroll
                for (int i = 0; i < ROWS; i++)
                    multiply_add<TYPE>(sums[i].at + 4 * result, values[2 * i][step],
                                       values[2 * i + 1][step], filter);
            }
        }
        job.activation.apply(sums);
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++) {
            const float *sum = sums[i / 2].at + i % 2 * 2;
            uint2 packed = {pack_pair(TYPE, sum[0], sum[1]), pack_pair(TYPE, sum[4], sum[5])};
            shared_at<uint2>(patch + (places[i] & OFFSET_MASK) + slice * SLICE_BYTES +
                             lane % 4 * sizeof(uint2)) = places[i] & IS_PADDING ? uint2{} : packed;
        }
    }
};

template <ValueType TYPE, ValueType OUTPUT, int PIXELS, int FILTERS>
__global__ void __launch_bounds__(MMA_MAX_WARPS *WARP, MMA_RESIDENT_BLOCKS(PIXELS *FILTERS))
    convolve_stem_pair_with_mma(IN_PLACE Job job) {
    extern __shared__ __align__(128) char shared_bytes[];
    const MmaJob &second = job.second;
    uint32_t table = (uint32_t)__cvta_generic_to_shared(shared_bytes),
             stage = table + second.sizes.table_bytes;
    MmaTile tile(second);
    MmaLoader loader = {second, tile, table};
    loader.load_weights(stage, 0);
    commit_copies();
#pragma unroll 1
    for (int i = threadIdx.x; i < tile.patch_pixels; i += blockDim.x)
        shared_at<PatchPixel>(table + i * sizeof(PatchPixel)) =
            stem_pixel(job, tile.patch_place(i));
    __syncthreads();
    await_earlier_kernels();
    StemWarp<TYPE> stem(job);
#pragma unroll 1
    for (int first = threadIdx.x / WARP * ROWS * 16; first < tile.patch_pixels;
         first += blockDim.x / WARP * ROWS * 16) {
        stem.gather(table, first, tile.patch_pixels);
#pragma unroll 1
        for (int slice = 0; slice < second.sizes.total_slices; slice++)
            stem.compute_slice(stage, slice);
    }
    MmaWarp<TYPE, OUTPUT, PIXELS / 16, FILTERS> warp(second, tile);
    await_copies(0);
    __syncthreads();
    warp.multiply(stage, loader.slices_of(0));
    warp.finish(tile);
}

template <ValueType OUTPUT>
auto find_instance(const MmaTiling &tiling) {
    return tiling.warp_filters == 64 ? convolve_stem_pair_with_mma<VALUE_FP16, OUTPUT, 32, 64>
                                     : convolve_stem_pair_with_mma<VALUE_FP16, OUTPUT, 32, 32>;
}

} // namespace

cudaError_t launch_mma_stem_pair(Queue queue, const Convolution *second,
                                 const Candidate *candidate) {
    const Convolution &stem = *second->stem;
    Job job = {describe_mma_job(*second, candidate->mma),
               QuickActivation(stem.activation),
               stem.input,
               (const uint2 *)stem.weights,
               stem.shift,
               stem.window.stride_x,
               stem.window.padding,
               round_up(stem.filters, FILTER_GROUP)};
    auto kernel = second->outputs[0].type == VALUE_INT8 ? find_instance<VALUE_INT8>(candidate->mma)
                                                        : find_instance<VALUE_FP16>(candidate->mma);
    return launch_with_large_shared(queue, kernel, grid_of(job.second), job);
}
