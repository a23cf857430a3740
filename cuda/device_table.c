// Opening a GPU, with the checks that say why one cannot be used.
#include <stdio.h>

#include "base/alloc.h"
#include "gpu.h"
#include "kernels/kernels.h"

enum { MAX_GPUS = 64, VECTOR_CHANNELS = 8 };

// Captured graphs keep programmatic dependent launches from this version on.
enum { DEPENDENT_LAUNCH_CUDA_VERSION = 12030 };

// Untuned, a network reaches about this part of the tensor cores' rate at 1.5 GHz.
#define UNTUNED_CYCLES_PER_SECOND 7e8
#define UNTUNED_FLOPS_PER_MULTIPROCESSOR 2.5e10 // without tensor cores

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

Target gpu_target(int index, const Capabilities *capabilities) {
    return (Target){.is_gpu = true,
                    .index = index,
                    .default_precision =
                        has_features(capabilities, FEATURE_FP16) ? PRECISION_FP16 : PRECISION_FP32,
                    .has_fp16 = has_features(capabilities, FEATURE_FP16),
                    .has_bf16 = has_features(capabilities, FEATURE_BF16),
                    .channel_alignment = VECTOR_CHANNELS,
                    .merges_convolutions = has_features(capabilities, FEATURE_MMA),
                    .pairs_convolutions = has_features(capabilities, FEATURE_WGMMA),
                    .runs = gpu_runs,
                    .takes_int8 = has_features(capabilities, FEATURE_MMA) ? gpu_takes_int8 : NULL};
}

static void describe(Gpu *gpu) {
    Device *device = &gpu->device;
    Capabilities *card = &gpu->hardware;
    *card = capabilities_of(gpu->architecture, gpu->code_architecture,
                            gpu->properties.multiProcessorCount);
    card->block_shared_bytes = (int)gpu->properties.sharedMemPerBlockOptin;
    if (min_int(CUDART_VERSION, gpu->driver_version) < DEPENDENT_LAUNCH_CUDA_VERSION)
        card->features &= ~FEATURE_DEPENDENT_LAUNCH;
    gpu_use_capabilities(gpu, *card);
    device->target = gpu_target(device->target.index, card);
    device->memory_bytes = gpu->properties.totalGlobalMem;
    device->untuned_fp32_flops = UNTUNED_FLOPS_PER_MULTIPROCESSOR * card->multiprocessors;
    device->untuned_flops =
        has_features(card, FEATURE_MMA)
            ? UNTUNED_CYCLES_PER_SECOND * card->mma_flops * card->multiprocessors
            : device->untuned_fp32_flops;
    snprintf(device->name, sizeof device->name, "gpu:%d", device->target.index);
    snprintf(device->description, sizeof device->description,
             "%s, sm_%d, CUDA %d.%d, driver for %d.%d", gpu->properties.name, gpu->architecture,
             CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, gpu->driver_version / 1000,
             gpu->driver_version % 1000 / 10);
}

static Gpu *open_gpu(int index, Error *error) {
    Gpu *gpu = NEW(Gpu);
    gpu->device.backend = &cuda_backend;
    gpu->device.target.index = index;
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
