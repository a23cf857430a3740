// A block gets more than 48 KiB of shared memory only if its kernel asks.
#pragma once

#include "kernels/launch.cuh"

template <typename Job>
cudaError_t launch_with_large_shared(Queue queue, void (*kernel)(Job), Grid grid, const Job &job) {
    int device, most;
    cudaError_t status = cudaGetDevice(&device);
    if (!status)
        status = cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (!status)
        status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
    if (!status)
        status = cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                      cudaSharedmemCarveoutMaxShared);
    return status ? status : launch(queue, kernel, grid, job);
}
