// Vectors as wide as the instruction set. Each file of this folder is compiled once for every set,
// so each name that it exports goes through FOR_SET.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifndef VECTOR_SET
#define VECTOR_SET baseline
#endif
#define JOIN_NAMES(name, set) name##_##set
#define NAME_IN_SET(name, set) JOIN_NAMES(name, set)
#define FOR_SET(name) NAME_IN_SET(name, VECTOR_SET)

// For functions whose constant arguments must unroll loops, so that their arrays become registers.
#define INLINE static inline __attribute__((always_inline))
#define FOR_UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

#if defined __AVX512F__
#define LANES 16
#define INTRINSIC(name) _mm512_##name
#elif defined __AVX2__
#define LANES 8
#define INTRINSIC(name) _mm256_##name
#elif defined __x86_64__
#define LANES 4
#define INTRINSIC(name) _mm_##name
#else
#define LANES 4
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Bits __attribute__((vector_size(4 * LANES))); // comparing Vectors gives these
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));

// Steps `at` through `total` values. `count` is how many are left, for load_first and store_first.
#define FOR_VECTORS(at, count, total)                                                              \
    for (int at = 0, count = (total); count > 0; at += LANES, count -= LANES)

INLINE Vector splat(float value) {
    return value - (Vector){0};
}

INLINE Vector load(const float *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void store(float *to, Vector vector) {
    memcpy(to, &vector, sizeof vector);
}

INLINE void add_to(float *to, Vector vector) {
    store(to, load(to) + vector);
}

// load_first and store_first touch only the first `count` values, if that is less than a vector.
// The lanes that are not loaded hold zero.
#if LANES == 16
INLINE __mmask16 first_lanes(int count) {
    return (__mmask16)(count < LANES ? (1U << count) - 1 : 0xffffU);
}

INLINE Vector load_first(const float *from, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

INLINE void store_first(float *to, Vector vector, int count) {
    if (count >= LANES)
        store(to, vector);
    else
        _mm512_mask_storeu_ps(to, first_lanes(count), vector);
}
#elif LANES == 8
INLINE __m256i first_lanes(int count) {
    return (__m256i)((Bits){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

INLINE Vector load_first(const float *from, int count) {
    return count >= LANES ? load(from) : (Vector)_mm256_maskload_ps(from, first_lanes(count));
}

INLINE void store_first(float *to, Vector vector, int count) {
    if (count >= LANES)
        store(to, vector);
    else
        _mm256_maskstore_ps(to, first_lanes(count), vector);
}
#else
INLINE Vector load_first(const float *from, int count) {
    return count >= LANES ? load(from)
                          : (Vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void store_first(float *to, Vector vector, int count) {
    if (count >= LANES) {
        store(to, vector);
        return;
    }
    to[0] = vector[0];
    if (count > 1)
        to[1] = vector[1];
    if (count > 2)
        to[2] = vector[2];
}
#endif

INLINE Vector choose(Bits condition, Vector yes, Vector no) {
    return (Vector)((condition & (Bits)yes) | (~condition & (Bits)no));
}

INLINE Bits is_nan(Vector x) {
    return ((Bits)x & INT32_MAX) > (Bits)splat(INFINITY);
}

// Where either is a NaN, these two give `value`.
#ifdef INTRINSIC
INLINE Vector at_least(Vector low, Vector value) {
    return INTRINSIC(max_ps)(low, value);
}

INLINE Vector at_most(Vector high, Vector value) {
    return INTRINSIC(min_ps)(high, value);
}
#else
INLINE Vector at_least(Vector low, Vector value) {
    return choose(low > value, low, value);
}

INLINE Vector at_most(Vector high, Vector value) {
    return choose(high < value, high, value);
}
#endif

// For slopes from 0 to 1. Infinities pass, like NaNs.
INLINE Vector leak(Vector x, float slope) {
    return at_least(x * slope, x);
}

// Good to 2e-7 of the result. It levels off where a float would overflow or underflow.
INLINE Vector exponential(Vector x) {
    const float rounder = 0x1.8p23F; // adding it leaves the nearest integer in the low bits
    x = at_most(splat(88), at_least(splat(-87), x));
    Vector shifted = x * (float)M_LOG2E + rounder, twos = shifted - rounder;
    Vector r = x - twos * 0.693359375F + twos * 2.12194440e-4F; // ln 2, in two parts
    Vector series = 1 / 24.F + r * (1 / 120.F + r * (1 / 720.F));
    series = 1 + r * (1 + r * (1 / 2.F + r * (1 / 6.F + r * series)));
    return series * (Vector)((((Bits)shifted + 127) & 0xff) << 23);
}
