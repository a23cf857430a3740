// Eight neighbouring channels of a pixel as floats, whatever type the tensor has.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/tensor.h"
#include "kernels/launch.cuh"

constexpr int LANES = 8;

struct Lanes {
    float at[LANES];
};

#define FOR_LANES(i) _Pragma("unroll") for (int i = 0; i < LANES; i++)

__device__ inline float2 unpack_pair(ValueType type, uint32_t bits) {
    if (type == VALUE_FP16)
        return __half22float2(reinterpret_cast<const __half2 &>(bits));
    return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000U)};
}

__device__ inline uint32_t pack_pair(ValueType type, float low, float high) {
    if (type == VALUE_FP16) {
        __half2 pair = __floats2half2_rn(low, high);
        return reinterpret_cast<const uint32_t &>(pair);
    }
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const uint32_t &>(pair);
}

// For the two 16-bit types.
__device__ inline Lanes unpack_lanes(ValueType type, uint4 bits) {
    float2 a = unpack_pair(type, bits.x), b = unpack_pair(type, bits.y),
           c = unpack_pair(type, bits.z), d = unpack_pair(type, bits.w);
    return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

__device__ inline uint4 pack_lanes(ValueType type, const Lanes &lanes) {
    const float *at = lanes.at;
    return {pack_pair(type, at[0], at[1]), pack_pair(type, at[2], at[3]),
            pack_pair(type, at[4], at[5]), pack_pair(type, at[6], at[7])};
}

__device__ inline float load_value(const void *values, ValueType type, size_t index) {
    return type == VALUE_FP32 ? ((const float *)values)[index]
                              : unpack_pair(type, ((const uint16_t *)values)[index]).x;
}

__device__ inline void store_value(void *values, ValueType type, size_t index, float value) {
    if (type == VALUE_FP32)
        ((float *)values)[index] = value;
    else
        ((uint16_t *)values)[index] = (uint16_t)pack_pair(type, value, 0);
}

// The place pass pads a picture's pixels to four channels.
__device__ inline void store_picture_pixel(const View &input, size_t pixel, float4 values) {
    if (input.type == VALUE_FP32)
        ((float4 *)input.data)[pixel] = values;
    else
        ((uint2 *)input.data)[pixel] = {pack_pair(input.type, values.x, values.y),
                                        pack_pair(input.type, values.z, values.w)};
}

// `channel` is a multiple of LANES. Lanes past the view's channels hold no meaning.
__device__ inline Lanes load_lanes(const View &view, size_t pixel, int channel) {
    size_t first = pixel * view.pitch + channel;
    Lanes lanes;
    if (!view_is_vectorized(&view)) {
        FOR_LANES (i)
            lanes.at[i] =
                channel + i < view.channels ? load_value(view.data, view.type, first + i) : 0;
    } else if (view.type == VALUE_FP32) {
        const float4 *values = (const float4 *)((const float *)view.data + first);
        float4 low = values[0], high = values[1];
        lanes = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    } else {
        lanes = unpack_lanes(view.type, *(const uint4 *)((const uint16_t *)view.data + first));
    }
    return lanes;
}

// Writes no channel past the view's, since a ragged slice has neighbours.
__device__ inline void store_lanes(const View &view, size_t pixel, int channel,
                                   const Lanes &lanes) {
    size_t first = pixel * view.pitch + channel;
    const float *at = lanes.at;
    if (!view_is_vectorized(&view) || channel + LANES > view.channels) {
        FOR_LANES (i)
            if (channel + i < view.channels)
                store_value(view.data, view.type, first + i, at[i]);
    } else if (view.type == VALUE_FP32) {
        float4 *values = (float4 *)((float *)view.data + first);
        values[0] = {at[0], at[1], at[2], at[3]};
        values[1] = {at[4], at[5], at[6], at[7]};
    } else {
        *(uint4 *)((uint16_t *)view.data + first) = pack_lanes(view.type, lanes);
    }
}

// For kernels that move 16 bytes at a time: an int8 view as a 16-bit one with half the channels.
inline View bytes_in_pairs(View view) {
    if (view.type == VALUE_INT8)
        view.type = VALUE_FP16, view.channels /= 2, view.pitch /= 2;
    return view;
}

// Of a vectorized 16-bit view.
__device__ inline uint4 &vector_at(const View &view, size_t pixel, int channel) {
    return *(uint4 *)((uint16_t *)view.data + pixel * view.pitch + channel);
}

// Where one thread's lanes lie in a view.
struct Site {
    unsigned pixel;
    int picture, y, x, channel;
};

// Numbers the sites of a view. The back end keeps their count under 2^31.
struct Sites {
    Divisor vectors, width, height;
    unsigned count;

    explicit Sites(const View &view)
        : vectors(divide_up(view.channels, LANES)), width(view.width), height(view.height),
          count((unsigned)view_pixel_count(&view) * vectors.value) {}

    __device__ Site operator[](unsigned index) const {
        int channel = (int)vectors.split(index) * LANES;
        unsigned pixel = index;
        int x = (int)width.split(index), y = (int)height.split(index);
        return {pixel, (int)index, y, x, channel};
    }
};

template <typename Function>
__global__ void map_sites(View output, Sites sites, Function function) {
    await_earlier_kernels();
    if (thread_index() >= sites.count)
        return;
    Site site = sites[thread_index()];
    store_lanes(output, site.pixel, site.channel, function(site));
}

// Fills the view with function(site), which returns Lanes.
template <typename Function>
cudaError_t launch_map(Queue queue, const View &output, Function function) {
    Sites sites(output);
    return launch(queue, map_sites<Function>, grid_for(sites.count), output, sites, function);
}
