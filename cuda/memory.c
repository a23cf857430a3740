// Device memory, and a pool of pinned memory: pinning takes milliseconds.
#include "base/alloc.h"
#include "gpu.h"

enum { POOLED_BLOCKS = 64, POOLED_BYTES = 256 << 20, PAGE_BYTES = 4096 };

// Eight sizes for each doubling, so that a block serves similar requests and wastes little.
size_t block_size_for(size_t bytes) {
    size_t step = PAGE_BYTES;
    while (16 * step < bytes)
        step *= 2;
    return round_up_size(bytes, step);
}

static void *take_pinned(Gpu *gpu, size_t bytes) {
    void *memory = NULL;
    pthread_mutex_lock(&gpu->lock);
    for (int i = 0; !memory && i < gpu->free_pinned_count; i++) {
        if (gpu->free_pinned[i].bytes == bytes) {
            memory = gpu->free_pinned[i].memory;
            gpu->free_pinned[i] = gpu->free_pinned[--gpu->free_pinned_count];
        }
    }
    pthread_mutex_unlock(&gpu->lock);
    return memory;
}

static bool keep_pinned(Gpu *gpu, Block block) {
    pthread_mutex_lock(&gpu->lock);
    size_t pooled = block.bytes;
    for (int i = 0; i < gpu->free_pinned_count; i++)
        pooled += gpu->free_pinned[i].bytes;
    bool has_room = gpu->free_pinned_count < POOLED_BLOCKS && pooled <= POOLED_BYTES;
    if (has_room)
        APPEND(gpu->free_pinned, gpu->free_pinned_count, block);
    pthread_mutex_unlock(&gpu->lock);
    return has_room;
}

static void explain_shortage(const Device *device, size_t bytes, Error *error) {
    size_t free_bytes, total_bytes;
    if (error->kind == ERROR_MEMORY && cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess)
        error_set(error, ERROR_MEMORY,
                  "%s is out of memory: nn holds %.0f MiB and needs %.0f MiB more, and %.0f of "
                  "%.0f MiB are free",
                  device->name, mebibytes(device->allocated_bytes), mebibytes(bytes),
                  mebibytes(free_bytes), mebibytes(total_bytes));
}

void *gpu_allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    if (!gpu_select(gpu_of(device), error))
        return NULL;
    if (kind == MEMORY_PINNED) {
        void *memory = take_pinned(gpu_of(device), block_size_for(bytes));
        return memory ||
                       CUDA_OK(cudaHostAlloc(&memory, block_size_for(bytes), cudaHostAllocPortable),
                               error)
                   ? memory
                   : NULL;
    }
    void *memory;
    if (CUDA_OK(cudaMalloc(&memory, bytes), error))
        return memory;
    explain_shortage(device, bytes, error);
    return NULL;
}

// These calls fail only after earlier work has, and the call that waited for that work reports it.
void gpu_release(Device *device, MemoryKind kind, void *memory, size_t bytes) {
    Error ignored;
    if (!gpu_select(gpu_of(device), &ignored) || !CUDA_OK(cudaDeviceSynchronize(), &ignored))
        return;
    if (kind == MEMORY_DEVICE)
        CUDA_OK(cudaFree(memory), &ignored);
    else if (!keep_pinned(gpu_of(device), (Block){memory, block_size_for(bytes)}))
        CUDA_OK(cudaFreeHost(memory), &ignored);
}

bool gpu_copy(Device *device, int stream, void *to, const void *from, size_t bytes, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry &&
           CUDA_OK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, entry->queue.stream), error);
}
