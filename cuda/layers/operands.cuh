// A step's settings and tensors as one kernel argument, for the functions of ops/elements.h.
#pragma once

#include <type_traits>

#include "kernels/lanes.cuh"
#include "layers/kernels.h"
#include "ops/elements.h"

struct NoSettings {};

template <typename Settings>
struct Operands {
    Settings settings;
    View inputs[MAX_ELEMENT_INPUTS], output;

    explicit Operands(const Step *step) : settings(), inputs(), output(step->outputs[0]) {
        if constexpr (!std::is_empty_v<Settings>)
            settings = *(const Settings *)step->settings;
        for (int i = 0; i < step->node->input_count; i++)
            inputs[i] = step->inputs[i];
    }
};

__host__ __device__ inline size_t element_count(const View &view) {
    return view_pixel_count(&view) * view.channels;
}

// In the order of memory.
__device__ inline Element numbered_element(const View &view, size_t number) {
    unsigned pixel = (unsigned)(number / view.channels), row = pixel / view.width;
    return {(int)(row / view.height), (int)(row % view.height), (int)(pixel % view.width),
            (int)(number % view.channels)};
}

__device__ inline void store_element(const View &view, Element at, float value) {
    store_value(view.data, view.type, element_offset(&view, at), value);
}

// Every thread of a block of BLOCK_THREADS calls it, and gets the result.
template <typename Combine>
__device__ float reduce_block(float value, Combine combine) {
    __shared__ float by_warp[BLOCK_THREADS / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(~0U, value, distance));
    __syncthreads(); // an earlier call has finished reading
    if (threadIdx.x % WARP == 0)
        by_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = by_warp[0];
    for (unsigned i = 1; i < BLOCK_THREADS / WARP; i++)
        value = combine(value, by_warp[i]);
    return value;
}

__device__ inline float sum_block(float value) {
    return reduce_block(value, [](float a, float b) { return a + b; });
}
