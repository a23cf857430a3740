#include "base/values.h"

#include <math.h>

static uint16_t float_to_fp16(float value) {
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

static uint16_t float_to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fc0U : (uint16_t)((bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
}

void value_store(void *values, ValueType type, size_t index, float value) {
    if (type == VALUE_FP32)
        ((float *)values)[index] = value;
    else
        ((uint16_t *)values)[index] =
            type == VALUE_FP16 ? float_to_fp16(value) : float_to_bf16(value);
}

const char *value_type_name(ValueType type) {
    static const char *const names[] = {"fp32", "fp16", "bf16"};
    return names[type];
}
