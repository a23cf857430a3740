// Convolution as an implicit GEMM with mma.sync, for every card from sm_75 on. A multi-stage
// cp.async pipeline brings in chunks of channels: a tile's patch, and the weights of all taps.
#pragma once

#include "convolution/mma_tile.cuh"

// One warp's share of a tile: ROWS * 16 pixels by FILTERS filters.
template <ValueType TYPE, ValueType OUTPUT, int ROWS, int FILTERS>
struct MmaWarp {
    static constexpr int PAIRS = FILTERS / 16; // of mma results, which have eight filters each

    const MmaJob &job;
    int lane, first_pixel, first_filter, split; // the middle two count within the tile
    uint32_t windows[ROWS], weights;            // this lane's rows for ldmatrix, within a stage
    Sum<TYPE> sums[ROWS][FILTERS / 2];

    __device__ __forceinline__ MmaWarp(const MmaJob &own, const MmaTile &tile)
        : job(own), lane(threadIdx.x % WARP) {
        unsigned warp = __shfl_sync(0xffffffffU, threadIdx.x / WARP, 0);
        first_pixel = (int)job.pixel_warps.split(warp) * ROWS * 16;
        first_filter = (int)job.filter_warps.split(warp) * FILTERS;
        split = (int)warp;
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            windows[i] = tile.window_offset(first_pixel + 16 * i + lane % 16) +
                         lane / 16 * PIECE_BYTES + split * SLICE_BYTES;
        int row = FILTERS < FILTER_GROUP ? half_group_row(first_filter, lane / 16, lane % 8)
                                         : first_filter + lane / 16 * 8 + lane % 8;
        weights = job.sizes.patch_bytes + split * job.taps * job.sizes.step_bytes +
                  row * SLICE_BYTES + swizzled_piece(lane / 8 % 2, row, 16) * PIECE_BYTES;
        start_sums(tile);
    }

    __device__ __forceinline__ void find_pixels(const MmaTile &tile,
                                                unsigned (&pixels)[2 * ROWS]) const {
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++)
            pixels[i] = tile.output_pixel(first_pixel + lane / 4 + 8 * i);
    }

    __device__ __forceinline__ void start_sums(const MmaTile &tile) {
        int filter = tile.first_filter + first_filter;
        if constexpr (FILTERS < FILTER_GROUP) {
            const float4 *shifts = (const float4 *)(job.accumulation.shift + filter);
            float4 shift = split ? float4{} : __ldg(shifts + lane % 4);
#pragma unroll
            for (auto &sum : sums) {
                sum[0] = sum[2] = shift.x, sum[1] = sum[3] = shift.y;
                sum[4] = sum[6] = shift.z, sum[5] = sum[7] = shift.w;
            }
        } else {
            unsigned pixels[2 * ROWS];
            find_pixels(tile, pixels);
            job.accumulation.start(sums, pixels, filter + lane % 4 * LANES, !split);
        }
    }

    __device__ __forceinline__ void multiply_step(uint32_t patch, uint32_t filters) {
        uint4 a[ROWS], b[PAIRS];
#pragma unroll
        for (int i = 0; i < PAIRS; i++)
            b[i] = load_matrices(filters + weights + i * 16 * SLICE_BYTES);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            a[i] = load_matrices(patch + windows[i]);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            uint2 upper = {a[i].x, a[i].z}, lower = {a[i].y, a[i].w};
#pragma unroll
            for (int j = 0; j < PAIRS; j++) {
                multiply_add<TYPE>(&sums[i][8 * j], upper, lower, {b[j].x, b[j].y});
                multiply_add<TYPE>(&sums[i][8 * j + 4], upper, lower, {b[j].z, b[j].w});
            }
        }
    }

    // The splits take the slices in turn. Every offset in the loop is the same for the whole block,
    // which keeps it in uniform registers.
    __device__ __forceinline__ void multiply(uint32_t stage, int slices) {
        int steps = (int)job.split_warps.divide(slices) * job.taps, step = 0;
        auto next = [&] {
            int2 offsets = job.step_offsets[step++];
            multiply_step(stage + offsets.x, stage + offsets.y);
        };
        // Unrolled, a step's loads overlap the step before. Not every tile has the registers.
        constexpr bool UNROLLS = FILTERS == 64 || ROWS == 1;
#pragma unroll 1
        while (UNROLLS && step + 2 < steps)
            next(), next(), next();
#pragma unroll 1
        while (step < steps)
            next();
    }

    // Split-K: the first split adds up the others' sums, in one order, so that runs repeat.
    __device__ __forceinline__ void join_splits(uint32_t memory) {
        constexpr int VECTORS = FILTERS / 8;
        int threads = job.tiling.pixel_warps * job.tiling.filter_warps * WARP,
            bytes = threads * sizeof(float4);
        uint32_t address = memory + (threadIdx.x - split * threads) * sizeof(float4);
        __syncthreads();
        if (split) {
            address += (split - 1) * ROWS * VECTORS * bytes;
#pragma unroll
            for (int i = 0; i < ROWS * VECTORS; i++)
                shared_at<uint4>(address + i * bytes) =
                    bits_of(&sums[i / VECTORS][i % VECTORS * 4]);
        }
        __syncthreads();
#pragma unroll 1
        for (int other = 1; !split && other < job.tiling.split_warps; other++) {
#pragma unroll
            for (int i = 0; i < ROWS * VECTORS; i++, address += bytes)
                add_vector(&sums[i / VECTORS][i % VECTORS * 4], address);
        }
    }

    __device__ __forceinline__ void finish(const MmaTile &tile) const {
        int filter = tile.first_filter + first_filter, pixel = first_pixel + lane / 4;
        if constexpr (FILTERS < FILTER_GROUP) {
            Lanes values[ROWS];
            unsigned pixels[ROWS];
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                values[i] = trade_half_group(sums[i], lane);
                pixels[i] = tile.output_pixel(pixel + 16 * i + lane % 2 * 8);
            }
            job.epilogue.template finish<TYPE>(values, pixels, filter + lane / 2 % 2 * LANES);
        } else {
            unsigned pixels[2 * ROWS];
            Lanes values[ROWS * FILTERS / 2 / LANES];
            find_pixels(tile, pixels);
            job.accumulation.read(sums, filter + lane % 4 * LANES, values);
            job.epilogue.template finish<OUTPUT>(values, pixels, filter + lane % 4 * LANES);
        }
    }
};

// With one stage nothing overlaps within a block, and other blocks fill the gaps.
template <ValueType TYPE, ValueType OUTPUT, int ROWS, int FILTERS>
__global__ void __launch_bounds__(MMA_MAX_WARPS *WARP, MMA_RESIDENT_BLOCKS(ROWS * 16 * FILTERS))
    convolve_with_mma(IN_PLACE MmaJob job) {
    extern __shared__ __align__(128) char shared_bytes[];
    uint32_t table = (uint32_t)__cvta_generic_to_shared(shared_bytes),
             memory = table + job.sizes.table_bytes;
    int stages = job.tiling.stages, ahead = max(stages - 1, 1), chunks = job.sizes.chunks;
    MmaTile tile(job);
    MmaLoader loader = {job, tile, table};
    // Weights are constants, so they load while the kernel before this one is still running.
#pragma unroll 1
    for (int chunk = 0; chunk < min(ahead, chunks); chunk++)
        loader.load_weights(memory + chunk * job.sizes.stage_bytes, chunk);
    if (!job.sizes.patch.is_pointwise) {
        loader.fill_table();
        __syncthreads();
    }
    await_earlier_kernels();
#pragma unroll 1
    for (int chunk = 0; chunk < ahead; chunk++) {
        if (chunk < chunks)
            loader.load_patch(memory + chunk * job.sizes.stage_bytes, chunk);
        commit_copies();
    }
    MmaWarp<TYPE, OUTPUT, ROWS, FILTERS> warp(job, tile);
#pragma unroll 1
    for (int chunk = 0, reading = 0, writing = stages - 1; chunk < chunks; chunk++) {
        await_copies(ahead - 1);
        __syncthreads();
        int next = chunk + stages - 1;
        if (next >= ahead && next < chunks) {
            loader.load_patch(memory + writing * job.sizes.stage_bytes, next);
            loader.load_weights(memory + writing * job.sizes.stage_bytes, next);
        }
        commit_copies();
        if (stages == 1 && chunk > 0) {
            await_copies(0);
            __syncthreads();
        }
        warp.multiply(memory + reading * job.sizes.stage_bytes, loader.slices_of(chunk));
        writing = reading;
        reading = reading + 1 == stages ? 0 : reading + 1;
    }
    if (job.tiling.split_warps > 1)
        warp.join_splits(table);
    if (warp.split == 0)
        warp.finish(tile);
}

using MmaKernel = void (*)(MmaJob);

// Only half precision has a tile for half a group of filters.
template <ValueType TYPE, ValueType OUTPUT>
MmaKernel mma_instance(const MmaTiling &tiling) {
#define INSTANCE(pixels, filters)                                                                  \
    if (tiling.warp_pixels == pixels && tiling.warp_filters == filters)                            \
    return convolve_with_mma<TYPE, OUTPUT, pixels / 16, filters>
    INSTANCE(64, 64);
    INSTANCE(64, 32);
    INSTANCE(32, 64);
    INSTANCE(32, 32);
    INSTANCE(16, 32);
    if constexpr (TYPE != VALUE_INT8 && OUTPUT != VALUE_INT8)
        INSTANCE(64, 16);
#undef INSTANCE
    return nullptr;
}

// These are in a module of their own, which other runs do not load.
MmaKernel mma_int8_instance(const Convolution &convolution, const MmaTiling &tiling);
