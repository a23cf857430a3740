// All that a kernel's launcher knows of the device.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

typedef struct {
    cudaStream_t stream;
    int multiprocessors;
    bool overlaps_launches; // a kernel may start while the one before it ends
} Queue;
