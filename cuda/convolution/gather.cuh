// For kernels that read their input straight from global memory: which pixel a tap reads.
#pragma once

#include "convolution/epilogue.cuh"

// The corner of an output pixel's window. Past the last pixel no tap is inside the picture.
struct Corner {
    int y, x, pixel;
};

struct Gather {
    View input;
    Divisor width, height;
    unsigned pixel_count;
    int stride_x, stride_y, padding, dilation, size;

    explicit Gather(const Convolution &convolution)
        : input(convolution.input), width(convolution.outputs[0].width),
          height(convolution.outputs[0].height),
          pixel_count((unsigned)view_pixel_count(&convolution.outputs[0])),
          stride_x(convolution.window.stride_x), stride_y(convolution.window.stride_y),
          padding(convolution.window.padding * convolution.window.dilation),
          dilation(convolution.window.dilation), size(convolution.window.size) {}

    __device__ unsigned checked(unsigned pixel) const {
        return pixel < pixel_count ? pixel : NO_PIXEL;
    }

    __device__ Corner corner(unsigned pixel) const {
        bool exists = pixel < pixel_count;
        int x = (int)width.split(pixel) * stride_x - padding,
            y = (int)height.split(pixel) * stride_y - padding;
        return {exists ? y : input.height, x, ((int)pixel * input.height + y) * input.width + x};
    }

    // `down` and `across` are in pixels from the corner.
    __device__ bool is_inside(Corner corner, int down, int across) const {
        return (unsigned)(corner.y + down) < (unsigned)input.height &&
               (unsigned)(corner.x + across) < (unsigned)input.width;
    }

    __device__ int pixel_at(Corner corner, int down, int across) const {
        return corner.pixel + down * input.width + across;
    }
};

// The bits of a pair of 16-bit channels that exist, when `remaining` channels start with that pair.
__device__ inline uint32_t pair_mask(int remaining) {
    return remaining > 1 ? ~0U : remaining == 1 ? 0xffffU : 0;
}

__device__ inline uint2 masked(uint2 bits, uint2 mask) {
    return {bits.x & mask.x, bits.y & mask.y};
}

// sums += a (16 pixels by 16 channels) times b (8 filters). A lane gives four channels of each of
// its two pixels and of its filter; which four does not matter, as long as they are the same.
template <ValueType TYPE>
__device__ __forceinline__ void multiply_add(float *sums, uint2 upper, uint2 lower, uint2 filter) {
#define SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#define MMA_16(type)                                                                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                     \
        ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                               \
        : SUMS                                                                                     \
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(filter.x), "r"(filter.y))
#define MMA_8(half)                                                                                \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "          \
        "{%0,%1,%2,%3};"                                                                           \
        : SUMS                                                                                     \
        : "r"(upper.half), "r"(lower.half), "r"(filter.half))
#if __CUDA_ARCH__ >= 800
    if constexpr (TYPE == VALUE_FP16)
        MMA_16("f16");
    else
        MMA_16("bf16");
#elif __CUDA_ARCH__ >= 750
    MMA_8(x); // such a card is never given bf16, and an older one no half precision at all
    MMA_8(y);
#endif
}

// The same over 32 channels of int8.
template <ValueType TYPE>
__device__ __forceinline__ void multiply_add(int *sums, uint2 upper, uint2 lower, uint2 filter) {
#define INT8_MMA_16(first, pixel, half)                                                            \
    asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"             \
        : "+r"(sums[first]), "+r"(sums[first + 1])                                                 \
        : "r"(pixel.half), "r"(filter.half))
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(filter.x), "r"(filter.y));
#elif __CUDA_ARCH__ >= 750
    INT8_MMA_16(0, upper, x);
    INT8_MMA_16(2, lower, x);
    INT8_MMA_16(0, upper, y);
    INT8_MMA_16(2, lower, y);
#endif
}
