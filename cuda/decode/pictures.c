// Uploading pictures, and the table of decoders.
#include "base/alloc.h"
#include "decode/decode.h"

pthread_rwlock_t capture_lock = PTHREAD_RWLOCK_INITIALIZER;

bool finish_thread_stream(Error *error) {
    cudaEvent_t event;
    if (!CUDA_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
                 error))
        return false;
    bool ok = CUDA_OK(cudaEventRecord(event, cudaStreamPerThread), error) &&
              CUDA_OK(cudaEventSynchronize(event), error);
    return CUDA_OK(cudaEventDestroy(event), error) && ok;
}

// Pinned blocks that threads borrow. They last as long as the process.
enum { STAGING_BYTES = 1 << 20 };
static uint8_t **free_blocks;
static int free_block_count;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static uint8_t *borrow_block(Device *device, Error *error) {
    pthread_mutex_lock(&blocks_lock);
    uint8_t *block = free_block_count ? free_blocks[--free_block_count] : NULL;
    pthread_mutex_unlock(&blocks_lock);
    return block ? block : gpu_allocate(device, MEMORY_PINNED, STAGING_BYTES, error);
}

static void return_block(uint8_t *block) {
    pthread_mutex_lock(&blocks_lock);
    APPEND(free_blocks, free_block_count, block);
    pthread_mutex_unlock(&blocks_lock);
}

static bool copy_up(const uint8_t *to, const uint8_t *from, size_t bytes, Error *error) {
    return CUDA_OK(
        cudaMemcpyAsync((void *)to, from, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread),
        error);
}

// The driver stages pageable memory for one thread at a time, which many small pictures would
// queue for. Those are staged here.
static bool copy_picture(Device *device, const Picture *to, const Picture *from, Error *error) {
    uint8_t *block = picture_bytes(from) <= STAGING_BYTES ? borrow_block(device, error) : NULL;
    bool ok = true;
    if (block) {
        picture_pack(from, block);
        ok = copy_up(to->planes[0].start, block, picture_bytes(from), error);
    }
    for (int i = 0; !block && ok && i < plane_count(from); i++)
        ok = copy_up(to->planes[i].start, from->planes[i].start, plane_bytes(from, i), error);
    ok = CUDA_OK(cudaStreamSynchronize(cudaStreamPerThread), error) && ok;
    if (block)
        return_block(block);
    return ok;
}

static bool upload(Device *device, Picture *picture, Error *error) {
    Picture copy = *picture;
    if (!allocate_picture(gpu_of(device), &copy, error))
        return false;
    bool ok = copy_picture(device, &copy, picture, error);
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
