// The common activations, as exact as half precision needs.
#pragma once

#include "kernels/lanes.cuh"
#include "ops/activation.h"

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

__device__ inline float quick_swish(float x) {
    return fmaf(x / 2, quick_tanh(x / 2), x / 2);
}

template <int COUNT, typename Function>
__device__ __forceinline__ void transform(Lanes (&values)[COUNT], Function function) {
#pragma unroll
    for (Lanes &lanes : values)
        FOR_LANES (i)
            lanes.at[i] = function(lanes.at[i]);
}

struct QuickActivation {
    Activation activation;
    float slope;

    explicit QuickActivation(Activation own) : activation(own), slope(slope_of(own)) {}

    static bool exists(Activation activation) {
        return slope_of(activation) >= 0 || activation == ACTIVATION_MISH ||
               activation == ACTIVATION_SWISH || activation == ACTIVATION_LOGISTIC ||
               activation == ACTIVATION_RELU6;
    }

    // Calls work(function), so that one branch serves all of the work. A NaN passes through each.
    template <typename Work>
    __device__ __forceinline__ void dispatch(Work work) const {
        if (slope >= 0)
            work([this](float x) { return fmaxf(x, slope * x); });
        else if (activation == ACTIVATION_MISH)
            work([](float x) { return quick_mish(x); });
        else if (activation == ACTIVATION_SWISH)
            work([](float x) { return quick_swish(x); });
        else if (activation == ACTIVATION_LOGISTIC)
            work([](float x) { return quick_reciprocal(1 + quick_exp(-x)); });
        else
            work([](float x) { return x < 0 ? 0 : x > 6 ? 6 : x; });
    }

    template <int COUNT>
    __device__ __forceinline__ void apply(Lanes (&values)[COUNT]) const {
        if (slope != 1)
            dispatch([&](auto function) { transform(values, function); });
    }
};
