// Launching, with each kernel's start overlapping the end of the one before it.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>

#include "queue.h"

// For a kernel's parameter that is used by reference. Before Volta each thread gets a copy.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define IN_PLACE const
#else
#define IN_PLACE const __grid_constant__
#endif

// Every thread of a kernel that `launch` starts calls this before it touches anything but
// constants. From here on the next kernel may start, and get as far as its own call.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;\n"
                 "griddepcontrol.launch_dependents;" ::
                     : "memory");
#endif
}

struct Grid {
    dim3 blocks, threads;
    size_t shared_bytes = 0;
    dim3 cluster = 1;
};

template <typename... Parameters, typename... Arguments>
cudaError_t launch(Queue queue, void (*kernel)(Parameters...), Grid grid, Arguments... arguments) {
    cudaLaunchAttribute attributes[2] = {};
    unsigned count = 0;
    if (queue.overlaps_launches) {
        attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[count++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (grid.cluster.x * grid.cluster.y > 1) {
        attributes[count].id = cudaLaunchAttributeClusterDimension;
        attributes[count++].val.clusterDim = {grid.cluster.x, grid.cluster.y, 1};
    }
    cudaLaunchConfig_t config = {grid.blocks,  grid.threads, grid.shared_bytes,
                                 queue.stream, attributes,   count};
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

constexpr unsigned WARP = 32, BLOCK_THREADS = 256;

// A thread for each item.
inline Grid grid_for(size_t items, unsigned threads = BLOCK_THREADS) {
    return {(unsigned)((items + threads - 1) / threads), threads};
}

__device__ inline size_t thread_index() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

// Division by a multiplication and a shift, for dividends under 2^31.
struct Divisor {
    unsigned value, multiplier, shift;

    Divisor() = default;
    explicit Divisor(unsigned divisor) : value(divisor), shift(0) {
        while ((1ULL << shift) < divisor)
            shift++;
        multiplier = (unsigned)((((1ULL << shift) - divisor) << 32) / divisor + 1);
    }

    __device__ unsigned divide(unsigned dividend) const {
        return (__umulhi(dividend, multiplier) + dividend) >> shift;
    }

    // Returns the remainder, and leaves the quotient in `number`.
    __device__ unsigned split(unsigned &number) const {
        unsigned dividend = number;
        number = divide(dividend);
        return dividend - number * value;
    }
};
