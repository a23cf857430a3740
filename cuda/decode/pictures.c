// Pictures in the card's memory, and the table of decoders.
#include "decode/decode.h"

pthread_rwlock_t capture_lock = PTHREAD_RWLOCK_INITIALIZER;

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

bool allocate_picture(Gpu *gpu, Picture *picture, Error *error) {
    void *memory;
    if (!gpu_select(gpu, error) || !keep_pool_memory(gpu, error) ||
        !CUDA_OK(cudaMallocAsync(&memory, picture_bytes(picture), cudaStreamPerThread), error))
        return false;
    *picture = picture_packed_at(picture, memory);
    picture->is_resident = true;
    return true;
}

// It fails only after earlier work has, and the call that waited for that work reports it.
void release_picture(Device *device, const Picture *picture) {
    Error ignored;
    if (gpu_select(gpu_of(device), &ignored))
        CUDA_OK(cudaFreeAsync((void *)picture->planes[0].start, cudaStreamPerThread), &ignored);
}

bool finish_thread_stream(Error *error) {
    cudaEvent_t event;
    if (!CUDA_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
                 error))
        return false;
    bool ok = CUDA_OK(cudaEventRecord(event, cudaStreamPerThread), error) &&
              CUDA_OK(cudaEventSynchronize(event), error);
    return CUDA_OK(cudaEventDestroy(event), error) && ok;
}

static bool upload(Device *device, Picture *picture, Error *error) {
    Picture copy = *picture;
    if (!allocate_picture(gpu_of(device), &copy, error))
        return false;
    bool ok = true;
    for (int i = 0; ok && i < plane_count(picture); i++)
        ok = CUDA_OK(cudaMemcpyAsync((void *)copy.planes[i].start, picture->planes[i].start,
                                     plane_bytes(picture, i), cudaMemcpyHostToDevice,
                                     cudaStreamPerThread),
                     error);
    ok = ok && CUDA_OK(cudaStreamSynchronize(cudaStreamPerThread), error);
    if (ok)
        *picture = copy;
    else
        release_picture(device, &copy);
    return ok;
}

const Decoders gpu_decoders = {
    .upload = upload,
    .release = release_picture,
    .start_jpeg = nvjpeg_start,
    .decode_jpegs = nvjpeg_decode,
    .start_video = nvdec_start,
    .open_video = nvdec_open,
    .close_video = nvdec_close,
    .begin_segment = nvdec_begin_segment,
    .decode_packet = nvdec_decode_packet,
};
