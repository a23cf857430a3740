// The number formats that tensors are stored in.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/numbers.h"

// An int8 tensor has unsigned bytes. Only the convolutions at its ends know what they stand for.
typedef enum { VALUE_FP32, VALUE_FP16, VALUE_BF16, VALUE_INT8 } ValueType;

PORTABLE size_t value_size(ValueType type) {
    return type == VALUE_FP32 ? 4 : type == VALUE_INT8 ? 1 : 2;
}

PORTABLE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE float fp16_to_float(uint32_t half) {
    uint32_t magnitude = (half & 0x7fffU) << 13;
    float value = (half & 0x7c00U) == 0x7c00U
                      ? float_from_bits(magnitude | 0x7f800000U)
                      : float_from_bits(magnitude) * float_from_bits(0x77800000U); // 2^112
    return half & 0x8000U ? -value : value;
}

PORTABLE float value_load(const void *values, ValueType type, size_t index) {
    if (type == VALUE_FP32)
        return ((const float *)values)[index];
    uint32_t bits = ((const uint16_t *)values)[index];
    return type == VALUE_FP16 ? fp16_to_float(bits) : float_from_bits(bits << 16);
}

PORTABLE uint16_t float_to_fp16(float value) {
    unsigned sign = signbit(value) ? 0x8000U : 0;
    float magnitude = fabsf(value);
    if (isnan(value))
        return 0x7e00U;
    if (magnitude >= 65520.F)
        return (uint16_t)(sign | 0x7c00U);
    // Subnormals share the smallest exponent; a mantissa that rounds up carries into the next.
    int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
    long mantissa = lrintf(ldexpf(magnitude, 10 - exponent));
    return (uint16_t)(sign | (unsigned)(((exponent + 14) << 10) + mantissa));
}

PORTABLE uint16_t float_to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fc0U : (uint16_t)((bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
}

// Rounds to nearest, ties to even.
PORTABLE void value_store(void *values, ValueType type, size_t index, float value) {
    if (type == VALUE_FP32)
        ((float *)values)[index] = value;
    else
        ((uint16_t *)values)[index] =
            type == VALUE_FP16 ? float_to_fp16(value) : float_to_bf16(value);
}

const char *value_type_name(ValueType type);
