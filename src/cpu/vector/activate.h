// The activations of ops/activation.h, on vectors.
#pragma once

#include "cpu/vector/vector.h"
#include "ops/activation.h"

#define LEAKY_SLOPE 0.1F

INLINE Vector vector_logistic(Vector x) {
    return 1 / (1 + exponential(-x));
}

// tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2).
INLINE Vector vector_mish(Vector x) {
    Vector e = exponential(at_most(splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

#define activate_lanes FOR_SET(activate_lanes)
Vector activate_lanes(Activation activation, Vector x);

INLINE Vector vector_activate(Activation activation, Vector x) {
    switch (activation) {
    case ACTIVATION_LINEAR: return x;
    case ACTIVATION_LEAKY: return leak(x, LEAKY_SLOPE);
    case ACTIVATION_RELU: return at_least(splat(0), x);
    case ACTIVATION_RELU6: return at_most(splat(6), at_least(splat(0), x));
    case ACTIVATION_LOGISTIC: return vector_logistic(x);
    case ACTIVATION_SWISH: return x * vector_logistic(x);
    case ACTIVATION_MISH: return vector_mish(x);
    default: return activate_lanes(activation, x);
    }
}
