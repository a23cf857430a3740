// Each filter's sum and sum of squares over all tiles of a block, added in a fixed order.
#pragma once

#include "convolution/accumulators.cuh"
#include "convolution/mma_instructions.cuh"

// The eight lanes that have the same filters share them out: each ends with one's total.
__device__ __forceinline__ float sum_over_pixels(Lanes own, int lane) {
#pragma unroll
    for (int kept = LANES / 2; kept > 0; kept /= 2) {
        bool keeps_upper = lane & 4 * kept;
#pragma unroll
        for (int i = 0; i < kept; i++)
            own.at[i] = (keeps_upper ? own.at[i + kept] : own.at[i]) +
                        __shfl_xor_sync(~0U, keeps_upper ? own.at[i] : own.at[i + kept], 4 * kept);
    }
    return own.at[0];
}

template <int FILTERS>
struct Moments {
    static constexpr int GROUPS = FILTERS / FILTER_GROUP;

    float2 totals[GROUPS] = {};

    // Of a tile as Epilogue::finish takes it.
    template <int PIXELS>
    __device__ __forceinline__ void add(const Lanes (&values)[GROUPS * PIXELS],
                                        const unsigned (&pixels)[PIXELS], int lane) {
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            Lanes sums = {}, squares = {};
#pragma unroll
            for (int pixel = 0; pixel < PIXELS; pixel++) {
                FOR_LANES (i) {
                    float value = values[group * PIXELS + pixel].at[i];
                    if (pixels[pixel] != NO_PIXEL) {
                        sums.at[i] += value;
                        squares.at[i] = fmaf(value, value, squares.at[i]);
                    }
                }
            }
            totals[group].x += sum_over_pixels(sums, lane);
            totals[group].y += sum_over_pixels(squares, lane);
        }
    }

    // The block's first `warps` all call it. It takes a pair for each warp and filter in `memory`.
    __device__ __forceinline__ void store(uint32_t memory, int warps, int filters,
                                          float2 *pairs) const {
        auto meet = [&] { asm volatile("bar.sync 1, %0;" ::"r"(warps * WARP) : "memory"); };
        int lane = threadIdx.x % WARP;
        float2 *shared = &shared_at<float2>(memory);
        meet();
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            shared[threadIdx.x / WARP * FILTERS + group * FILTER_GROUP + lane % 4 * LANES +
                   lane / 4] = totals[group];
        meet();
        for (int filter = threadIdx.x; filter < min(filters, FILTERS); filter += warps * WARP) {
            float2 total = {};
            for (int warp = 0; warp < warps; warp++)
                total = {total.x + shared[warp * FILTERS + filter].x,
                         total.y + shared[warp * FILTERS + filter].y};
            pairs[filter] = total;
        }
    }
};
