// The number formats that tensors are stored in.
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/numbers.h"

typedef enum { VALUE_FP32, VALUE_FP16, VALUE_BF16 } ValueType;

PORTABLE size_t value_size(ValueType type) {
    return type == VALUE_FP32 ? 4 : 2;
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

// Rounds to nearest, ties to even.
void value_store(void *values, ValueType type, size_t index, float value);
const char *value_type_name(ValueType type);
