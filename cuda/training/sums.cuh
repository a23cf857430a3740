// Single terms, and their sums across the threads of a block in a fixed order.
#pragma once

#include "kernels/lanes.cuh"

__device__ inline float value_at(const View &view, size_t pixel, int channel) {
    return load_value(view.data, view.type, pixel * view.pitch + channel);
}

// The total over the threads whose numbers are equal modulo `columns`, which divides the warp. All
// THREADS call it, and the first `columns` get the result.
template <unsigned THREADS, typename Value>
__device__ Value sum_over_block(Value value, unsigned columns = 1) {
    __shared__ Value of_warps[THREADS / WARP][WARP];
    for (unsigned distance = WARP / 2; distance >= columns; distance /= 2)
        value += __shfl_down_sync(~0U, value, distance);
    __syncthreads();
    of_warps[threadIdx.x / WARP][threadIdx.x % WARP] = value;
    __syncthreads();
    if (threadIdx.x < columns)
        for (unsigned warp = 1; warp < THREADS / WARP; warp++)
            value += of_warps[warp][threadIdx.x];
    return value;
}
