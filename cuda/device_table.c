// Opening a GPU, with the checks that say why one cannot be used.
#include <stdio.h>

#include "base/alloc.h"
#include "gpu.h"
#include "kernels/kernels.h"

enum { MAX_GPUS = 64, VECTOR_CHANNELS = 8 };

static Gpu *table[MAX_GPUS];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

bool cuda_succeeded(cudaError_t status, const char *call, const char *file, int line,
                    Error *error) {
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); // or the next launch would be blamed too
    return FAIL_AS(error, status == cudaErrorMemoryAllocation ? ERROR_MEMORY : ERROR_GENERAL,
                   "%s at %s:%d: %s", call, file, line, cudaGetErrorString(status));
}

bool gpu_count(int *count, Error *error) {
    int driver = *count = 0;
    if (!CUDA_OK(cudaDriverGetVersion(&driver), error))
        return false;
    if (driver == 0)
        return FAIL(error, "no NVIDIA driver is installed");
    if (driver / 1000 < CUDART_VERSION / 1000)
        return FAIL(error,
                    "the NVIDIA driver supports CUDA %d.%d, and nn was built with CUDA %d; update "
                    "the driver, or build nn with CUDA %d",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, driver / 1000);
    cudaError_t status = cudaGetDeviceCount(count);
    if (status == cudaSuccess && *count > 0)
        return true;
    *count = 0;
    return FAIL(error,
                "the NVIDIA driver finds no GPU (%s); check nvidia-smi and CUDA_VISIBLE_DEVICES",
                cudaGetErrorString(status));
}

static bool check_index(int index, Error *error) {
    int count;
    return gpu_count(&count, error) &&
           (index < min_int(count, MAX_GPUS) ||
            FAIL(error, "there is no gpu:%d; this machine has %d, numbered from 0 (see nn devices)",
                 index, count));
}

static bool check_code(Gpu *gpu, Error *error) {
    cudaError_t status = find_code_architecture(&gpu->code_architecture);
    if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction &&
        status != cudaErrorUnsupportedPtxVersion)
        return CUDA_OK(status, error);
    return FAIL(error,
                "%s is sm_%d, and this nn has code for sm " NN_CUDA_ARCHS
                "; build it with make CUDA_ARCHS=%d%s",
                gpu->properties.name, gpu->architecture, gpu->architecture,
                gpu->architecture < 75 ? " and CUDA 12" : "");
}

static void describe(Gpu *gpu) {
    Device *device = &gpu->device;
    device->memory_bytes = gpu->properties.totalGlobalMem;
    device->untuned_flops = gpu_is_hopper(gpu) ? 3e14 : 1e13;
    device->target.default_precision = PRECISION_FP16;
    device->target.has_fp16 = gpu->code_architecture >= 75;
    // Elsewhere cuDNN, which writes one output, is often the fastest.
    device->target.merges_convolutions = gpu_is_hopper(gpu);
    device->target.has_bf16 = gpu->code_architecture >= 80;
    snprintf(device->name, sizeof device->name, "gpu:%d", device->target.index);
    snprintf(device->description, sizeof device->description,
             "%s, sm_%d, CUDA %d.%d, driver for %d.%d", gpu->properties.name, gpu->architecture,
             CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, gpu->driver_version / 1000,
             gpu->driver_version % 1000 / 10);
}

static Gpu *open_gpu(int index, Error *error) {
    Gpu *gpu = NEW(Gpu);
    gpu->device.backend = &cuda_backend;
    gpu->device.target = (Target){
        .is_gpu = true, .index = index, .channel_alignment = VECTOR_CHANNELS, .runs = gpu_runs};
    bool ok = gpu_select(gpu, error) &&
              CUDA_OK(cudaDriverGetVersion(&gpu->driver_version), error) &&
              CUDA_OK(cudaGetDeviceProperties(&gpu->properties, index), error);
    gpu->architecture = 10 * gpu->properties.major + gpu->properties.minor;
    if (!ok || !check_code(gpu, error)) {
        free(gpu);
        return NULL;
    }
    describe(gpu);
    pthread_mutex_init(&gpu->lock, NULL);
    return gpu;
}

Device *gpu_device(int index, Error *error) {
    if (!check_index(index, error))
        return NULL;
    pthread_mutex_lock(&table_lock);
    if (!table[index])
        table[index] = open_gpu(index, error);
    Gpu *gpu = table[index];
    pthread_mutex_unlock(&table_lock);
    return gpu ? &gpu->device : NULL;
}

bool gpu_select(Gpu *gpu, Error *error) {
    return CUDA_OK(cudaSetDevice(gpu->device.target.index), error);
}
