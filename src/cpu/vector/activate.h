// The activations of ops/activation.h, on vectors.
#pragma once

#include "cpu/vector/vector.h"
#include "ops/activation.h"

#define LEAKY_SLOPE 0.1F

INLINE Vector vector_logistic(Vector x) {
    return 1 / (1 + exponential(-x));
}

#if LANES == 16
// x / (1 + 2^t). The instruction that scales by a power of two rounds t down by itself.
INLINE Vector vector_swish(Vector x) {
    Vector t = at_most(splat(126), x * -(float)M_LOG2E);
    Vector f = _mm512_reduce_ps(t, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    Vector series = 0.0558006529F + f * (0.00901639964F + f * 0.00186731892F);
    series = 1 + f * (0.693151368F + f * (0.240164097F + f * series)); // 2^f, within 1e-7
    return x / (1 + (Vector)_mm512_scalef_ps(series, t));
}
#else
INLINE Vector vector_swish(Vector x) {
    return x / (1 + exponential(-x));
}
#endif

// The activations that a kernel applies while its sums are in registers.
typedef struct {
    float slope; // for `leak`; 1 is linear
    bool is_swish;
} Epilogue;

#define LINEAR_EPILOGUE                                                                            \
    { 1, false }

INLINE Vector apply_epilogue(Epilogue epilogue, Vector x) {
    return epilogue.is_swish ? vector_swish(x) : leak(x, epilogue.slope);
}

// tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2).
INLINE Vector mish_gate(Vector x) {
    Vector e = exponential(at_most(splat(20), x)), n = e * (e + 2);
    return n / (n + 2);
}

#define activate_lanes FOR_SET(activate_lanes)
#define slope_of_lanes FOR_SET(slope_of_lanes)
Vector activate_lanes(Activation activation, Vector x);
Vector slope_of_lanes(Activation activation, Vector x);

INLINE Vector vector_activate(Activation activation, Vector x) {
    switch (activation) {
    case ACTIVATION_LINEAR: return x;
    case ACTIVATION_LEAKY: return leak(x, LEAKY_SLOPE);
    case ACTIVATION_RELU: return at_least(splat(0), x);
    case ACTIVATION_RELU6: return at_most(splat(6), at_least(splat(0), x));
    case ACTIVATION_LOGISTIC: return vector_logistic(x);
    case ACTIVATION_SWISH: return vector_swish(x);
    case ACTIVATION_MISH: return x * mish_gate(x);
    case ACTIVATION_HARD_SWISH: return x * at_most(splat(1), at_least(splat(0), x / 6 + 0.5F));
    default: return activate_lanes(activation, x);
    }
}

INLINE Vector vector_slope(Activation activation, Vector x) {
    switch (activation) {
    case ACTIVATION_LINEAR: return splat(1);
    case ACTIVATION_LEAKY: return choose(x > 0, splat(1), splat(LEAKY_SLOPE));
    case ACTIVATION_RELU: return choose(x > 0, splat(1), splat(0));
    case ACTIVATION_RELU6: return choose((x > 0) & (x < 6), splat(1), splat(0));
    case ACTIVATION_SWISH: {
        Vector gate = vector_logistic(x);
        return gate * (1 + x * (1 - gate));
    }
    case ACTIVATION_MISH: {
        Vector gate = mish_gate(x);
        return gate + x * (1 - gate * gate) * vector_logistic(x);
    }
    default: return slope_of_lanes(activation, x);
    }
}
