// The arithmetic that a node computes in.
#pragma once

typedef enum {
    PRECISION_AUTO,
    PRECISION_FP32,
    PRECISION_TF32, // fp32 tensors; convolutions may round their operands
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_INT8, // for the convolutions that have an int8_range
    PRECISION_COUNT
} Precision;

extern const char *const precision_names[]; // ends with NULL
