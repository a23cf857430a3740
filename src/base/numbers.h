// Arithmetic helpers, and PORTABLE, which marks a function for both the host and CUDA kernels.
#pragma once

#include <stddef.h>

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

PORTABLE int min_int(int a, int b) {
    return a < b ? a : b;
}

PORTABLE int max_int(int a, int b) {
    return a > b ? a : b;
}

PORTABLE int clamp_int(int value, int low, int high) {
    return min_int(max_int(value, low), high);
}

PORTABLE size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

PORTABLE size_t max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

PORTABLE int divide_up(int value, int divisor) {
    return (value + divisor - 1) / divisor;
}

PORTABLE int round_up(int value, int multiple) {
    return divide_up(value, multiple) * multiple;
}

PORTABLE size_t round_up_size(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

PORTABLE double mebibytes(size_t bytes) {
    return (double)bytes / (1 << 20);
}
