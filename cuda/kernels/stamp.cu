// The device's clock. This smallest of kernels also shows which code the device runs.
#include "kernels/kernels.h"

static __global__ void stamp(uint64_t *nanoseconds) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*nanoseconds));
}

// It does not overlap its neighbours, whose start and end it marks.
cudaError_t launch_stamp(Queue queue, uint64_t *nanoseconds) {
    stamp<<<1, 1, 0, queue.stream>>>(nanoseconds);
    return cudaGetLastError();
}

cudaError_t find_code_architecture(int *architecture) {
    cudaFuncAttributes attributes = {};
    cudaError_t status = cudaFuncGetAttributes(&attributes, stamp);
    *architecture = attributes.ptxVersion;
    return status;
}
