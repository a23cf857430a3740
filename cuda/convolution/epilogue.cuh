// What the half-precision kernels do with their sums: activation, residual and store.
#pragma once

#include "convolution/convolution.h"
#include "kernels/lanes.cuh"

// The slope below zero of an activation that is two straight lines, or a negative number.
inline float slope_of(Activation activation) {
    switch (activation) {
    case ACTIVATION_LINEAR: return 1;
    case ACTIVATION_LEAKY: return 0.1F;
    case ACTIVATION_RELIE: return 0.01F;
    case ACTIVATION_RELU: return 0;
    default: return -1;
    }
}

// One instruction each, and far more exact than half precision.
__device__ inline float quick_exp(float x) {
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.442695041F));
    return x;
}

__device__ inline float quick_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// As exact as half precision.
__device__ inline float quick_tanh(float x) {
#if __CUDA_ARCH__ >= 750
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return tanhf(x);
#endif
}

// tanh(ln(1 + e)) = 1 - 2 / (e^2 + 2e + 2), which also holds when e overflows.
__device__ inline float quick_mish(float x) {
    float e = quick_exp(x);
    return x * fmaf(-2, quick_reciprocal(fmaf(e, e + 2, 2)), 1);
}

template <int COUNT, typename Function>
__device__ __forceinline__ void transform(Lanes (&values)[COUNT], Function function) {
#pragma unroll
    for (Lanes &lanes : values)
        FOR_LANES (i)
            lanes.at[i] = function(lanes.at[i]);
}

constexpr unsigned NO_PIXEL = ~0U;

// A thread's part of a tensor-core result for one group of filters: eight filters of two pixels.
constexpr int GROUP_SUMS = 16;

__device__ __forceinline__ void split_group(const float *sums, Lanes (&pixels)[2]) {
    FOR_LANES (i) {
        pixels[0].at[i] = sums[i / 2 * 4 + i % 2];
        pixels[1].at[i] = sums[i / 2 * 4 + i % 2 + 2];
    }
}

// For half a group, where a thread has four filters of two pixels. Neighbouring lanes trade, so
// that an even one has eight filters of the first pixel, and an odd one of the second.
__device__ __forceinline__ Lanes trade_half_group(const float *sums, int lane) {
    Lanes values;
#pragma unroll
    for (int i = 0; i < LANES / 2; i++) {
        float first = sums[i / 2 * 4 + i % 2], second = sums[i / 2 * 4 + i % 2 + 2];
        float received = __shfl_xor_sync(0xffffffffU, lane % 2 ? first : second, 1);
        values.at[i] = lane % 2 ? received : first;
        values.at[i + LANES / 2] = lane % 2 ? second : received;
    }
    return values;
}

// A residual that is upsampled, or that a curved activation follows, is added ahead of the one
// activation. Other residuals take the usual path, where their loads overlap the activation.
inline bool adds_before_activating(const Convolution &convolution) {
    const View &residual = convolution.residual;
    return residual.data && convolution.activation == ACTIVATION_LINEAR &&
           (residual.width != convolution.outputs[0].width ||
            slope_of(convolution.final_activation) < 0);
}

struct Epilogue {
    uint16_t *outputs[2]; // the second is moved back, so that a filter's number indexes both
    const uint16_t *early_residual, *residual; // one at most
    unsigned pitches[2], residual_pitch;
    int first_output_filters, filters;
    bool upsamples_residual;
    Divisor width;
    Activation activation;
    float slope, final_slope;

    explicit Epilogue(const Convolution &convolution)
        : outputs{(uint16_t *)convolution.outputs[0].data,
                  convolution.outputs[1].data
                      ? (uint16_t *)convolution.outputs[1].data - convolution.outputs[0].channels
                      : nullptr},
          early_residual(adds_before_activating(convolution)
                             ? (const uint16_t *)convolution.residual.data
                             : nullptr),
          residual(early_residual ? nullptr : (const uint16_t *)convolution.residual.data),
          pitches{(unsigned)convolution.outputs[0].pitch, (unsigned)convolution.outputs[1].pitch},
          residual_pitch(convolution.residual.pitch),
          first_output_filters(convolution.outputs[0].channels), filters(convolution.filters),
          upsamples_residual(convolution.residual.width != convolution.outputs[0].width),
          width(convolution.outputs[0].width),
          activation(early_residual ? convolution.final_activation : convolution.activation),
          slope(slope_of(activation)), final_slope(slope_of(convolution.final_activation)) {}

    // One branch serves all the values. A NaN passes through each.
    template <int COUNT>
    __device__ __forceinline__ void activate(Lanes (&values)[COUNT]) const {
        if (slope >= 0)
            transform(values, [&](float x) { return fmaxf(x, slope * x); });
        else if (activation == ACTIVATION_MISH)
            transform(values, [](float x) { return quick_mish(x); });
        else if (activation == ACTIVATION_SWISH)
            transform(values, [](float x) { return fmaf(x / 2, quick_tanh(x / 2), x / 2); });
        else if (activation == ACTIVATION_LOGISTIC)
            transform(values, [](float x) { return quick_reciprocal(1 + quick_exp(-x)); });
        else
            transform(values, [](float x) { return x < 0 ? 0 : x > 6 ? 6 : x; });
    }

    __device__ const uint16_t *residual_at(unsigned pixel, int filter) const {
        return residual + (size_t)pixel * residual_pitch + filter;
    }

    template <ValueType TYPE, int COUNT>
    static __device__ __forceinline__ void add(Lanes (&values)[COUNT],
                                               const uint4 (&terms)[COUNT]) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            Lanes term = unpack_lanes(TYPE, terms[i]);
            FOR_LANES (lane)
                values[i].at[lane] += term.at[lane];
        }
    }

    template <ValueType TYPE, int COUNT>
    __device__ __forceinline__ void
    add_early_residual(Lanes (&values)[COUNT], const unsigned (&pixels)[COUNT], int filter) const {
        uint4 added[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            unsigned pixel = pixels[i] == NO_PIXEL ? 0 : pixels[i];
            asm volatile(
                ""
                : "+r"(pixel)); // or the address would hold registers on the usual path too
            if (upsamples_residual) {
                unsigned x = width.split(pixel);
                pixel = pixel / 2 * (width.value / 2) + x / 2;
            }
            added[i] = *(const uint4 *)(early_residual + (size_t)pixel * residual_pitch + filter);
        }
        add<TYPE>(values, added);
    }

    // Eight filters from `filter` on, of each of the pixels. The sums include the shift.
    template <ValueType TYPE, int COUNT>
    __device__ __forceinline__ void finish(Lanes (&values)[COUNT], const unsigned (&pixels)[COUNT],
                                           int filter) const {
        if (filter >= filters)
            return;
        if (early_residual)
            add_early_residual<TYPE>(values, pixels, filter);
        uint4 added[COUNT];
        if (residual) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                added[i] =
                    *(const uint4 *)residual_at(pixels[i] == NO_PIXEL ? 0 : pixels[i], filter);
        }
        activate(values);
        if (residual) {
            add<TYPE>(values, added);
            if (final_slope != 1)
                transform(values, [&](float x) { return fmaxf(x, final_slope * x); });
        }
        bool second = filter >= first_output_filters;
        uint16_t *output = (second ? outputs[1] : outputs[0]) + filter;
        unsigned pitch = second ? pitches[1] : pitches[0];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (pixels[i] != NO_PIXEL)
                *(uint4 *)(output + (size_t)pixels[i] * pitch) = pack_lanes(TYPE, values[i]);
    }

    // The same for a group of sums.
    template <ValueType TYPE>
    __device__ __forceinline__ void finish_group(const float *sums, const unsigned (&pixels)[2],
                                                 int filter) const {
        Lanes values[2];
        split_group(sums, values);
        finish<TYPE>(values, pixels, filter);
    }
};

__device__ inline Lanes load_shift(const float *shift) {
    float4 low = __ldg((const float4 *)shift), high = __ldg((const float4 *)shift + 1);
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

// Sums start from the shift, which can be fetched before the kernel's input is ready.
__device__ __forceinline__ void start_group(float *sums, const Lanes &shift) {
    FOR_LANES (i)
        sums[i / 2 * 4 + i % 2] = sums[i / 2 * 4 + i % 2 + 2] = shift.at[i];
}
