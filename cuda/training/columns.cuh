// Work on each channel over all pixels. A thread keeps to eight channels, so that what belongs to
// them stays in its registers while it streams through the tensor.
#pragma once

#include "kernels/lanes.cuh"
#include "training/sums.cuh"

constexpr int COLUMN_BLOCKS_PER_MULTIPROCESSOR = 3, LOADS_IN_FLIGHT = 4;

// Views that are all of one 16-bit type, and vectorized.
template <ValueType TYPE>
struct PackedAccess {
    using Loaded = uint4;

    static bool suits(const View &view) {
        return view.type == TYPE && view_is_vectorized(&view);
    }
    __device__ static Loaded load(const View &view, size_t pixel, int channel) {
        return vector_at(view, pixel, channel);
    }
    __device__ static Lanes unpack(Loaded loaded) {
        return unpack_lanes(TYPE, loaded);
    }
    __device__ static void store(const View &view, size_t pixel, int channel, const Lanes &lanes) {
        vector_at(view, pixel, channel) = pack_lanes(TYPE, lanes);
    }
    static constexpr int PIXELS_AT_ONCE = LOADS_IN_FLIGHT;
};

struct AnyAccess {
    using Loaded = Lanes;

    __device__ static Loaded load(const View &view, size_t pixel, int channel) {
        return load_lanes(view, pixel, channel);
    }
    __device__ static Lanes unpack(const Loaded &loaded) {
        return loaded;
    }
    __device__ static void store(const View &view, size_t pixel, int channel, const Lanes &lanes) {
        store_lanes(view, pixel, channel, lanes);
    }
    static constexpr int PIXELS_AT_ONCE = 1;
};

// A block is `rows` of `across` threads. Blocks side by side take the same pixels, and the grid's
// rows of blocks, called slices, take tiles of pixels in turn.
struct Columns {
    unsigned pixels, across, rows, groups, slices;
    unsigned least_depth = 0; // of a tile, in pixels for each thread
    int channels;

    Columns(Queue queue, const View &view)
        : pixels((unsigned)view_pixel_count(&view)), channels(view.channels) {
        int vectors = divide_up(channels, LANES);
        groups = divide_up(vectors, BLOCK_THREADS / LANES);
        across = divide_up(vectors, (int)groups);
        rows = BLOCK_THREADS / across;
        slices = clamp_int(COLUMN_BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors / (int)groups,
                           1, divide_up((int)pixels, (int)rows * LOADS_IN_FLIGHT));
    }

    // With no sums to keep few, a large tensor has a block for each tile, so none finishes late.
    void spread() {
        constexpr int DEPTH = 2 * LOADS_IN_FLIGHT;
        int tiles = divide_up((int)pixels, (int)rows * DEPTH);
        if (tiles > 2 * (int)slices) {
            least_depth = DEPTH;
            slices = min_int(tiles, UINT16_MAX);
        }
    }

    Grid grid() const {
        return {dim3(groups, slices), BLOCK_THREADS};
    }

    // The first of the thread's eight.
    __device__ int first_channel() const {
        return (int)(blockIdx.x * across + threadIdx.x % across) * LANES;
    }

    // Work that is done once for each of a block's channels goes to one thread. The others get -1.
    __device__ int single_channel() const {
        int channel = (int)(blockIdx.x * across * LANES + threadIdx.x);
        return threadIdx.x < across * LANES && channel < channels ? channel : -1;
    }

    // Gives each thread its eight of the values that were worked out for single channels.
    template <int COUNT>
    __device__ void share(const float (&single)[COUNT], Lanes (&own)[COUNT]) const {
        __shared__ __align__(16) Lanes shared[COUNT][BLOCK_THREADS / LANES];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            shared[i][threadIdx.x / LANES].at[threadIdx.x % LANES] = single[i];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            own[i] = shared[i][threadIdx.x % across];
    }

    // Calls visit(pixel, lanes of `first`, lanes of `second`). The second may have no data. Going
    // against the direction of the kernel before finds its last pixels still in the cache.
    template <typename Access, bool BACKWARDS, int AT_ONCE = Access::PIXELS_AT_ONCE, typename Visit>
    __device__ __forceinline__ void walk(const View &first, const View &second, Visit visit) const {
        int channel = first_channel();
        unsigned row = threadIdx.x / across, tile = max(least_depth, AT_ONCE) * rows;
        if (row >= rows || channel >= channels)
            return;
        auto pixel_at = [&](unsigned position) {
            return BACKWARDS ? pixels - 1 - position : position;
        };
        for (unsigned top = blockIdx.y * tile; top < pixels; top += slices * tile) {
#pragma unroll 1
            for (unsigned start = top + row; start < top + tile; start += AT_ONCE * rows) {
                typename Access::Loaded loaded[AT_ONCE][2] = {};
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) {
                    unsigned pixel = pixel_at(min(start + i * rows, pixels - 1));
                    loaded[i][0] = Access::load(first, pixel, channel);
                    if (second.data)
                        loaded[i][1] = Access::load(second, pixel, channel);
                }
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++)
                    if (start + i * rows < pixels)
                        visit(pixel_at(start + i * rows), Access::unpack(loaded[i][0]),
                              Access::unpack(loaded[i][1]));
            }
        }
    }

    // The sum over the block's rows, for the thread of each single channel.
    __device__ float sum_rows(const Lanes &own) const {
        __shared__ __align__(16) float shared[BLOCK_THREADS * LANES];
        __syncthreads();
        ((Lanes *)shared)[threadIdx.x] = own;
        __syncthreads();
        float total = 0;
        if (single_channel() >= 0)
#pragma unroll 16
            for (unsigned row = 0; row < rows; row++)
                total += shared[row * across * LANES + threadIdx.x];
        return total;
    }

    // `partials` has a pair for each channel of each slice.
    __device__ void store_sums(const Lanes (&sums)[2], float2 *partials) const {
        float2 totals = {sum_rows(sums[0]), sum_rows(sums[1])};
        if (int channel = single_channel(); channel >= 0)
            partials[(size_t)blockIdx.y * channels + channel] = totals;
    }
};

constexpr int FINISHED_CHANNELS = 4; // by one block

template <typename Finish>
__global__ void finish_channels(Columns columns, const float2 *partials, Finish finish) {
    constexpr unsigned ROWS = BLOCK_THREADS / FINISHED_CHANNELS;
    int channel = (int)(blockIdx.x * FINISHED_CHANNELS + threadIdx.x % FINISHED_CHANNELS);
    const float2 *column = partials + min(channel, columns.channels - 1);
    float2 total = {};
    await_earlier_kernels();
    for (unsigned first = threadIdx.x / FINISHED_CHANNELS; first < columns.slices;
         first += LANES * ROWS) {
        float2 terms[LANES];
        FOR_LANES (i)
            terms[i] = first + i * ROWS < columns.slices
                           ? column[(size_t)(first + i * ROWS) * columns.channels]
                           : float2{};
        FOR_LANES (i)
            total = {total.x + terms[i].x, total.y + terms[i].y};
    }
    total.x = sum_over_block<BLOCK_THREADS>(total.x, FINISHED_CHANNELS);
    total.y = sum_over_block<BLOCK_THREADS>(total.y, FINISHED_CHANNELS);
    if (threadIdx.x < FINISHED_CHANNELS && channel < columns.channels)
        finish(channel, total);
}

// Calls finish(channel, its two sums over all slices).
template <typename Finish>
cudaError_t launch_finish(Queue queue, const Columns &columns, const void *partials,
                          Finish finish) {
    return launch(queue, finish_channels<Finish>,
                  {(unsigned)divide_up(columns.channels, FINISHED_CHANNELS), BLOCK_THREADS},
                  columns, (const float2 *)partials, finish);
}
