// For the mma.sync kernels: where a block's tile lies, and loading its patch and weights.
#pragma once

#include "convolution/gather.cuh"
#include "convolution/large_shared.cuh"
#include "convolution/mma.h"
#include "convolution/mma_instructions.cuh"

struct MmaJob {
    Epilogue epilogue;
    Accumulation accumulation;
    MmaTiling tiling;
    MmaSizes sizes;
    const uint4 *input, *weights;
    int input_pitch, channel_pieces; // these two and the next count pieces
    int weight_pitch;                // from one step to the next
    int copied_steps;                // by one copy of every thread, or else 1
    int taps, line_pixels, stride_y, padding, reach;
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
                   ? line * job.line_pixels + x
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
            shared_at<PatchPixel>(table + i * sizeof(PatchPixel)) = {
                at.exists ? pixel * job.input_pitch : -1, at.offset};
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
            for (; pixel < end; pixel += stride, source += stride * job.input_pitch,
                                stage += stride * job.sizes.pixel_bytes)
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
            const uint4 *source =
                job.weights + ((chunk * job.tiling.slices * job.taps + step) * job.weight_pitch +
                               2 * tile.first_filter + piece);
            uint32_t to = stage + job.sizes.patch_bytes + i * PIECE_BYTES;
#pragma unroll 3
            for (; step < steps; step += stride, source += stride * job.weight_pitch,
                                 to += stride * job.sizes.step_bytes)
                copy_piece(to, source);
        }
    }
};
