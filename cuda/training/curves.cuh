// Activations with their slopes. The common ones have quick forms for half precision.
#pragma once

#include "convolution/quick_activation.cuh"
#include "kernels/activate.cuh"

static __device__ __noinline__ float activation_slope_once(Activation activation, float x) {
    return activation_slope(activation, x);
}

struct AnyCurve {
    Activation activation;

    __device__ float value(float x) const {
        return activate_once(activation, x);
    }
    __device__ float slope(float x) const {
        return activation_slope_once(activation, x);
    }
};

struct TwoLines {
    float low_slope;

    __device__ float value(float x) const {
        return fmaxf(x, low_slope * x);
    }
    __device__ float slope(float x) const {
        return x > 0 ? 1 : low_slope;
    }
};

struct Mish {
    __device__ float value(float x) const {
        return quick_mish(x);
    }
    // With w = 1 / (e^2 + 2e + 2), the gate is 1 - 2w and its slope 4e(e + 1)w^2.
    __device__ float slope(float x) const {
        float e = quick_exp(fminf(x, 20)), twice_w = quick_reciprocal(fmaf(e, fmaf(e, 0.5F, 1), 1));
        return fmaf(twice_w, fmaf(x * twice_w, fmaf(e, e, e), -1), 1);
    }
};

struct Swish {
    __device__ float value(float x) const {
        return quick_swish(x);
    }
    __device__ float slope(float x) const {
        float gate = fmaf(quick_tanh(x / 2), 0.5F, 0.5F);
        return gate * fmaf(x, 1 - gate, 1);
    }
};
