// A GPU's numbered streams, with their handles and workspaces.
#include "base/alloc.h"
#include "gpu.h"

GpuStream *gpu_stream(Gpu *gpu, int stream, Error *error) {
    if (!gpu_select(gpu, error))
        return NULL;
    Queue *queue = &gpu->streams[stream].queue;
    pthread_mutex_lock(&gpu->lock);
    bool ok = queue->stream ||
              CUDA_OK(cudaStreamCreateWithFlags(&queue->stream, cudaStreamNonBlocking), error);
    pthread_mutex_unlock(&gpu->lock);
    return ok ? &gpu->streams[stream] : NULL;
}

void gpu_use_capabilities(Gpu *gpu, Capabilities capabilities) {
    gpu->capabilities = capabilities;
    for (GpuStream *stream = gpu->streams; stream < gpu->streams + STREAM_COUNT; stream++) {
        stream->queue.multiprocessors = capabilities.multiprocessors;
        stream->queue.overlaps_launches = has_features(&capabilities, FEATURE_DEPENDENT_LAUNCH);
    }
}

void gpu_use_kernels(Gpu *gpu, KernelSet kernels) {
    pthread_mutex_lock(&gpu->lock);
    if (kernels != gpu->kernels) {
        gpu->kernels = kernels;
        gpu_use_capabilities(gpu, kernels == KERNELS_BEST ? gpu->hardware
                                                          : portable_capabilities(gpu->hardware));
    }
    pthread_mutex_unlock(&gpu->lock);
}

cublasHandle_t gpu_cublas(Gpu *gpu, int stream, Error *error) {
    GpuStream *entry = gpu_stream(gpu, stream, error);
    if (!entry || !load_cublas(error))
        return NULL;
    pthread_mutex_lock(&gpu->lock);
    cublasHandle_t handle = entry->cublas;
    if (!handle && CUBLAS_OK(cublas.Create_v2(&handle), error) &&
        CUBLAS_OK(cublas.SetStream_v2(handle, entry->queue.stream), error))
        entry->cublas = handle;
    handle = entry->cublas;
    pthread_mutex_unlock(&gpu->lock);
    return handle;
}

static bool grow_workspace(Gpu *gpu, GpuStream *stream, size_t bytes, Error *error) {
    if (bytes <= stream->workspace_bytes)
        return true;
    void *larger = device_allocate(&gpu->device, MEMORY_DEVICE, bytes, error);
    if (!larger)
        return false;
    if (gpu->program_count > 1)
        APPEND(gpu->old_workspaces, gpu->old_workspace_count,
               (Block){stream->workspace, stream->workspace_bytes});
    else // the only program is being prepared, and has captured nothing yet
        device_release(&gpu->device, MEMORY_DEVICE, stream->workspace, stream->workspace_bytes);
    stream->workspace = larger;
    stream->workspace_bytes = bytes;
    return true;
}

bool gpu_reserve_workspace(Gpu *gpu, int stream, size_t bytes, Error *error) {
    pthread_mutex_lock(&gpu->lock);
    bool ok = grow_workspace(gpu, &gpu->streams[stream], bytes, error) &&
              grow_workspace(gpu, &gpu->streams[0], bytes, error);
    pthread_mutex_unlock(&gpu->lock);
    return ok;
}

static void free_workspaces(Gpu *gpu) {
    for (GpuStream *stream = gpu->streams; stream < gpu->streams + STREAM_COUNT; stream++) {
        device_release(&gpu->device, MEMORY_DEVICE, stream->workspace, stream->workspace_bytes);
        stream->workspace = NULL;
        stream->workspace_bytes = 0;
    }
    while (gpu->old_workspace_count > 0) {
        Block old = gpu->old_workspaces[--gpu->old_workspace_count];
        device_release(&gpu->device, MEMORY_DEVICE, old.memory, old.bytes);
    }
}

void gpu_count_program(Gpu *gpu, int change) {
    pthread_mutex_lock(&gpu->lock);
    gpu->program_count += change;
    if (gpu->program_count == 0)
        free_workspaces(gpu);
    pthread_mutex_unlock(&gpu->lock);
}
