// Convolution as an implicit GEMM with mma.sync, for every card from sm_75 on. A multi-stage
// cp.async pipeline brings in chunks of channels: a tile's patch, and the weights of all taps.
#pragma once

#include "convolution/gather.cuh"
#include "convolution/large_shared.cuh"
#include "convolution/mma.h"
#include "convolution/mma_instructions.cuh"

struct MmaJob {
    Epilogue epilogue;
    MmaTiling tiling;
    MmaSizes sizes;
    const uint4 *input, *weights;
    const float *shift;
    int input_pitch, channel_pieces; // these three count pieces
    int weight_pitch; // from one step to the next
    int copied_steps; // by one copy of every thread, or else 1
    int taps, stride_y, padding, reach;
    unsigned strip_pixels;
    Divisor filter_tiles, strips, strip_width, height, picture_lines, columns, stride_x;
    Divisor pixel_pieces, step_pieces, pixel_warps, filter_warps, split_warps;
    bool reversed;
    int2 step_offsets[MMA_MAX_STEPS]; // of one split: into the patch, and into the weights
};

MmaJob describe_mma_job(const Convolution &convolution, const MmaTiling &tiling);

inline Grid grid_of(const MmaJob &job) {
    const MmaSizes &sizes = job.sizes;
    return {(unsigned)sizes.filter_tiles * sizes.patch.strips * sizes.patch.strip_tiles,
            (unsigned)sizes.threads, (size_t)sizes.shared_bytes};
}

// The packed order of filters gives a lane eight neighbours of each 32. For only 16, from
// `first_filter` on, these rows give it four.
__device__ inline int half_group_row(int first_filter, int result, int column) {
    return (first_filter & -FILTER_GROUP) + (first_filter & FILTER_GROUP / 2) / 4 +
           column / 2 % 2 * 16 + 8 * result + column / 4 * 2 + column % 2;
}

struct PatchPlace {
    int picture, y, x;
    bool exists;     // or else it is padding
    uint32_t offset; // within a stage
};

// A pixel of the patch: its first piece in the input, or -1 for padding, and its place in a stage.
struct alignas(8) PatchPixel {
    int source;
    uint32_t offset;
};

struct MmaTile {
    const MmaJob &job;
    int first_filter, left = 0;
    unsigned first, first_line = 0; // in the strip, and in the padded input of all pictures
    int patch_pixels = 0; // with entries in the table, which a pointwise convolution does without

    __device__ __forceinline__ explicit MmaTile(const MmaJob &own) : job(own) {
        unsigned number = job.reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
        first_filter = (int)job.filter_tiles.split(number) * job.sizes.tile_filters;
        first = number * job.sizes.patch.tile_pixels;
        if (job.sizes.patch.is_pointwise)
            return;
        left = (int)job.strips.split(number) * job.tiling.strip_width;
        first = number * job.sizes.patch.tile_pixels;
        first_line = input_line(job.strip_width.divide(first));
        unsigned last = min(first + job.sizes.patch.tile_pixels, job.strip_pixels) - 1;
        patch_pixels = (int)(input_line(job.strip_width.divide(last)) - first_line + job.reach) *
                       job.sizes.patch.columns;
    }

    __device__ __forceinline__ unsigned input_line(unsigned output_line) const {
        unsigned y = job.height.split(output_line);
        return output_line * job.picture_lines.value + y * job.stride_y;
    }

    // Where the window of one of the tile's pixels starts in the patch.
    __device__ __forceinline__ uint32_t window_offset(unsigned index) const {
        if (job.sizes.patch.is_pointwise)
            return index * job.sizes.pixel_bytes;
        unsigned line = min(first + index, job.strip_pixels - 1), x = job.strip_width.split(line);
        return (input_line(line) - first_line) * job.sizes.line_bytes + x * job.sizes.pixel_bytes;
    }

    __device__ __forceinline__ unsigned output_pixel(unsigned index) const {
        if (job.sizes.patch.is_pointwise)
            return first + index < job.strip_pixels ? first + index : NO_PIXEL;
        unsigned line = first + index, x = left + job.strip_width.split(line);
        return first + index < job.strip_pixels && x < job.sizes.patch.width
                   ? line * job.sizes.patch.width + x
                   : NO_PIXEL;
    }

    __device__ __forceinline__ PatchPlace patch_place(unsigned index) const {
        const MmaPatch &patch = job.sizes.patch;
        unsigned line = index, column = job.columns.split(line), picture = first_line + line;
        unsigned y = job.picture_lines.split(picture) - job.padding,
                 x = left * job.stride_x.value + column - job.padding;
        unsigned phase = job.stride_x.split(column);
        return {(int)picture, (int)y, (int)x, y < patch.input_height && x < patch.input_width,
                line * job.sizes.line_bytes +
                    (phase * job.sizes.phase_columns + column) * job.sizes.pixel_bytes};
    }
};

// The whole block fills a stage: the patch, then the weights.
struct MmaLoader {
    const MmaJob &job;
    const MmaTile &tile;
    uint32_t table;

    // The last pixel repeats, so that every thread has as many entries.
    __device__ __forceinline__ void fill_table() const {
        const MmaPatch &patch = job.sizes.patch;
        int count = tile.patch_pixels + MMA_COPIES_AT_ONCE * job.sizes.copied_pixels;
#pragma unroll 1
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            PatchPlace at = tile.patch_place(min(i, tile.patch_pixels - 1));
            int pixel = (at.picture * patch.input_height + at.y) * patch.input_width + at.x;
            shared_at<PatchPixel>(table + i * sizeof(PatchPixel)) = {at.exists ? pixel * job.input_pitch : -1, at.offset};
        }
    }

    __device__ __forceinline__ int slices_of(int chunk) const {
        return min(job.tiling.slices, job.sizes.total_slices - chunk * job.tiling.slices);
    }

    // A thread keeps to one piece of the pixels.
    __device__ __forceinline__ void load_patch(uint32_t stage, int chunk) const {
        unsigned pixel = threadIdx.x, piece = job.pixel_pieces.split(pixel);
        int stride = job.sizes.copied_pixels, start = chunk * job.pixel_pieces.value + piece;
        if (pixel >= stride || piece >= 2 * slices_of(chunk))
            return;
        const uint4 *source = job.input + start;
        bool has_channels = start < job.channel_pieces;
        stage += piece * PIECE_BYTES;
        if (job.sizes.patch.is_pointwise) {
            int end = min(job.sizes.patch.tile_pixels, job.strip_pixels - tile.first);
            source += (tile.first + pixel) * job.input_pitch;
            stage += pixel * job.sizes.pixel_bytes;
#pragma unroll 4
            for (; pixel < end; pixel += stride, source += stride * job.input_pitch, stage += stride * job.sizes.pixel_bytes)
                copy_piece(stage, source, has_channels);
            return;
        }
        int least_source = has_channels ? 0 : INT_MAX;
        uint32_t entry = table + pixel * sizeof(PatchPixel);
#pragma unroll 1
        for (int done = 0; done < tile.patch_pixels; done += MMA_COPIES_AT_ONCE * stride) {
            PatchPixel pixels[MMA_COPIES_AT_ONCE];
#pragma unroll
            for (int i = 0; i < MMA_COPIES_AT_ONCE; i++)
                pixels[i] = shared_at<PatchPixel>(entry + (done + i * stride) * sizeof(PatchPixel));
#pragma unroll
            for (PatchPixel at : pixels)
                copy_piece(stage + at.offset, source + at.source, at.source >= least_source);
        }
    }

    // A thread keeps to one piece of the steps.
    __device__ __forceinline__ void load_weights(uint32_t stage, int chunk) const {
        int steps = slices_of(chunk) * job.taps, stride = job.copied_steps;
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < stride * job.step_pieces.value; i += blockDim.x) {
            unsigned step = i, piece = job.step_pieces.split(step);
            const uint4 *source = job.weights + ((chunk * job.tiling.slices * job.taps + step) * job.weight_pitch + 2 * tile.first_filter + piece);
            uint32_t to = stage + job.sizes.patch_bytes + i * PIECE_BYTES;
#pragma unroll 3
            for (; step < steps; step += stride, source += stride * job.weight_pitch, to += stride * job.sizes.step_bytes)
                copy_piece(to, source);
        }
    }
};

// One warp's share of a tile: ROWS * 16 pixels by FILTERS filters.
template <ValueType TYPE, int ROWS, int FILTERS>
struct MmaWarp {
    static constexpr int PAIRS = FILTERS / 16; // of mma results, which have eight filters each

    const MmaJob &job;
    int lane, first_pixel, first_filter, split; // the middle two count within the tile
    uint32_t windows[ROWS], weights;            // this lane's rows for ldmatrix, within a stage
    float sums[ROWS][FILTERS / 2];

    __device__ __forceinline__ MmaWarp(const MmaJob &own, const MmaTile &tile)
        : job(own), lane(threadIdx.x % WARP) {
        unsigned warp = __shfl_sync(0xffffffffU, threadIdx.x / WARP, 0);
        first_pixel = (int)job.pixel_warps.split(warp) * ROWS * 16;
        first_filter = (int)job.filter_warps.split(warp) * FILTERS;
        split = (int)warp;
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            windows[i] =
                tile.window_offset(first_pixel + 16 * i + lane % 16) + lane / 16 * PIECE_BYTES + split * SLICE_BYTES;
        int row = FILTERS < FILTER_GROUP ? half_group_row(first_filter, lane / 16, lane % 8)
                                         : first_filter + lane / 16 * 8 + lane % 8;
        weights = job.sizes.patch_bytes + split * job.taps * job.sizes.step_bytes + row * SLICE_BYTES +
                  swizzled_piece(lane / 8 % 2, row, 16) * PIECE_BYTES;
        start_sums(job.shift + tile.first_filter + first_filter);
    }

    __device__ __forceinline__ void start_sums(const float *shifts) {
        constexpr int OWN = FILTERS >= FILTER_GROUP ? LANES : LANES / 2;
#pragma unroll
        for (int i = 0; i < PAIRS; i++) {
            const float *own = shifts + i / 2 * FILTER_GROUP + lane % 4 * OWN + i % 2 * 4;
            float4 shift = split ? float4{} : __ldg((const float4 *)own);
#pragma unroll
            for (auto &row : sums) {
                float *sum = row + 8 * i;
                sum[0] = sum[2] = shift.x, sum[1] = sum[3] = shift.y;
                sum[4] = sum[6] = shift.z, sum[5] = sum[7] = shift.w;
            }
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
            for (int i = 0; i < ROWS * VECTORS; i++) {
                const float *sum = &sums[i / VECTORS][i % VECTORS * 4];
                shared_at<float4>(address + i * bytes) = {sum[0], sum[1], sum[2], sum[3]};
            }
        }
        __syncthreads();
#pragma unroll 1
        for (int other = 1; !split && other < job.tiling.split_warps; other++) {
#pragma unroll
            for (int i = 0; i < ROWS * VECTORS; i++, address += bytes) {
                float4 term = shared_at<float4>(address);
                float *sum = &sums[i / VECTORS][i % VECTORS * 4];
                sum[0] += term.x, sum[1] += term.y, sum[2] += term.z, sum[3] += term.w;
            }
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
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                unsigned pixels[] = {tile.output_pixel(pixel + 16 * i),
                                     tile.output_pixel(pixel + 16 * i + 8)};
#pragma unroll
                for (int group = 0; group < PAIRS / 2; group++)
                    job.epilogue.template finish_group<TYPE>(&sums[i][group * GROUP_SUMS], pixels,
                                                             filter + group * FILTER_GROUP +
                                                                 lane % 4 * LANES);
            }
        }
    }
};

// With one stage nothing overlaps within a block, and other blocks fill the gaps.
template <ValueType TYPE, int ROWS, int FILTERS>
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
    MmaWarp<TYPE, ROWS, FILTERS> warp(job, tile);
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
