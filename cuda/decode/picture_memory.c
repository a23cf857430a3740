// Pictures' memory on the card. It comes from the stream-ordered pool, whose calls take the
// driver's lock and so hold up the decoders. Freed blocks are therefore kept for the next pictures.
#include "base/alloc.h"
#include "decode/decode.h"

enum { MOST_SPARE_BLOCKS = 256, MOST_SPARE_BYTES = 256 << 20 };

// By default the pool returns its memory at every synchronisation, and has to map it again.
static bool keep_pool_memory(const Gpu *gpu, Error *error) {
    static _Thread_local const Gpu *kept;
    cudaMemPool_t pool;
    if (kept != gpu &&
        !(CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, gpu->device.target.index), error) &&
          CUDA_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold,
                                          &(uint64_t){UINT64_MAX}),
                  error)))
        return false;
    kept = gpu;
    return true;
}

static void *take_spare(Gpu *gpu, size_t bytes) {
    void *memory = NULL;
    pthread_mutex_lock(&gpu->lock);
    Block *blocks = gpu->spare_pictures;
    for (int i = gpu->spare_picture_count - 1; !memory && i >= 0; i--) {
        if (blocks[i].bytes != bytes)
            continue;
        memory = blocks[i].memory;
        memmove(blocks + i, blocks + i + 1, sizeof *blocks * (--gpu->spare_picture_count - i));
        gpu->spare_picture_bytes -= bytes;
    }
    pthread_mutex_unlock(&gpu->lock);
    return memory;
}

// The oldest block, while there are too many.
static void *take_surplus(Gpu *gpu) {
    void *memory = NULL;
    pthread_mutex_lock(&gpu->lock);
    Block *blocks = gpu->spare_pictures;
    if (gpu->spare_picture_count > MOST_SPARE_BLOCKS ||
        gpu->spare_picture_bytes > MOST_SPARE_BYTES) {
        memory = blocks->memory;
        gpu->spare_picture_bytes -= blocks->bytes;
        memmove(blocks, blocks + 1, sizeof *blocks * --gpu->spare_picture_count);
    }
    pthread_mutex_unlock(&gpu->lock);
    return memory;
}

bool allocate_picture(Gpu *gpu, Picture *picture, Error *error) {
    if (!gpu_select(gpu, error))
        return false;
    size_t bytes = block_size_for(picture_bytes(picture));
    void *memory = take_spare(gpu, bytes);
    if (!memory && !(keep_pool_memory(gpu, error) &&
                     CUDA_OK(cudaMallocAsync(&memory, bytes, cudaStreamPerThread), error)))
        return false;
    *picture = picture_packed_at(picture, memory);
    picture->is_resident = true;
    picture->allocated_bytes = bytes;
    return true;
}

// It fails only after earlier work has, and the call that waited for that work reports it.
void release_picture(Device *device, const Picture *picture) {
    Gpu *gpu = gpu_of(device);
    Block block = {(void *)picture->planes[0].start, picture->allocated_bytes};
    pthread_mutex_lock(&gpu->lock);
    APPEND(gpu->spare_pictures, gpu->spare_picture_count, block);
    gpu->spare_picture_bytes += block.bytes;
    pthread_mutex_unlock(&gpu->lock);
    Error ignored;
    for (void *surplus; (surplus = take_surplus(gpu)) && gpu_select(gpu, &ignored);)
        CUDA_OK(cudaFreeAsync(surplus, cudaStreamPerThread), &ignored);
}
