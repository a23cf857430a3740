// JPEG on the card, through nvJPEG. It gives YUV as it is stored; the resize converts it.
#include "base/alloc.h"
#include "base/library.h"
#include "decode/decode.h"
#include "decode/nvjpeg_library.h"

#define NVJPEG_SYMBOL(name)                                                                        \
    { "nvjpeg" #name, &nvjpeg.name }
#define NVJPEG_OK(call, error) nvjpeg_succeeded(nvjpeg.call, #call, error)

enum { MAX_GPUS = 64, PITCH_ALIGNMENT = 16 };

typedef struct {
    NvjpegState handle;
    int batch; // that it is initialised for
} State;

// Decoding states are costly to create, so threads borrow them. All last as long as the process.
typedef struct {
    NvjpegHandle handle;
    bool is_hardware;
    State *free_states;
    int free_count;
} JpegDecoder;

static Nvjpeg nvjpeg;
static Error load_failure;
static JpegDecoder decoders[MAX_GPUS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool nvjpeg_succeeded(int status, const char *call, Error *error) {
    return status == 0 || FAIL(error, "nvJPEG's %s fails with status %d", call, status);
}

static void load(void) {
    static const Symbol symbols[] = {
        NVJPEG_SYMBOL(CreateEx), NVJPEG_SYMBOL(JpegStateCreate), NVJPEG_SYMBOL(GetImageInfo),
        NVJPEG_SYMBOL(DecodeBatchedInitialize), NVJPEG_SYMBOL(DecodeBatched)};
    char *file = must_format("libnvjpeg.so.%d", CUDART_VERSION / 1000);
    load_library(file, symbols, COUNT_OF(symbols), &load_failure);
    free(file);
}

// Few cards have JPEG engines. On the others nvJPEG shares the work between the CPU and kernels.
static bool create_handle(JpegDecoder *decoder, Error *error) {
    NvjpegHandle handle;
    decoder->is_hardware = nvjpeg.CreateEx(NVJPEG_BACKEND_HARDWARE, NULL, NULL, 0, &handle) == 0;
    bool ok = decoder->is_hardware ||
              NVJPEG_OK(CreateEx(NVJPEG_BACKEND_DEFAULT, NULL, NULL, 0, &handle), error);
    decoder->handle = ok ? handle : NULL;
    return ok;
}

bool nvjpeg_start(Device *device, bool *is_hardware, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure.message)
        return FAIL(error, "JPEG needs nvJPEG, which comes with CUDA: %s", load_failure.message);
    if (!gpu_select(gpu_of(device), error))
        return false;
    JpegDecoder *decoder = &decoders[device->target.index];
    pthread_mutex_lock(&lock);
    bool ok = decoder->handle || create_handle(decoder, error);
    *is_hardware = decoder->is_hardware;
    pthread_mutex_unlock(&lock);
    return ok;
}

static bool borrow_state(JpegDecoder *decoder, State *state, Error *error) {
    pthread_mutex_lock(&lock);
    *state = decoder->free_count ? decoder->free_states[--decoder->free_count] : (State){0};
    pthread_mutex_unlock(&lock);
    return state->handle || NVJPEG_OK(JpegStateCreate(decoder->handle, &state->handle), error);
}

static void return_state(JpegDecoder *decoder, State state) {
    pthread_mutex_lock(&lock);
    APPEND(decoder->free_states, decoder->free_count, state);
    pthread_mutex_unlock(&lock);
}

// A state is initialised for each size of batch, and again after a failure.
static bool run_batch(JpegDecoder *decoder, const JpegBatch *batch, NvjpegImage *outputs,
                      Error *error) {
    State state;
    if (!borrow_state(decoder, &state, error))
        return false;
    bool ok = (state.batch == batch->count ||
               NVJPEG_OK(DecodeBatchedInitialize(decoder->handle, state.handle, batch->count, 1,
                                                 NVJPEG_OUTPUT_YUV),
                         error)) &&
              NVJPEG_OK(DecodeBatched(decoder->handle, state.handle, batch->files, batch->sizes,
                                      outputs, cudaStreamPerThread),
                        error);
    ok = finish_thread_stream(error) && ok;
    state.batch = ok ? batch->count : 0;
    return_state(decoder, state);
    return ok;
}

static bool read_layout(NvjpegHandle handle, const uint8_t *bytes, size_t size, Picture *picture,
                        Error *error) {
    int components, subsampling, widths[NVJPEG_COMPONENTS], heights[NVJPEG_COMPONENTS];
    if (!NVJPEG_OK(GetImageInfo(handle, bytes, size, &components, &subsampling, widths, heights),
                   error))
        return false;
    *picture = (Picture){.width = widths[0], .height = heights[0], .channels = components == 1};
    for (int i = 0; i < plane_count(picture); i++)
        picture->planes[i] = (Plane){NULL, 1, round_up(widths[i], PITCH_ALIGNMENT)};
    if (picture->channels)
        return true;
    picture->chroma_shift_x = widths[1] < widths[0];
    picture->chroma_shift_y = heights[1] < heights[0];
    picture->interpolates_chroma = true;
    picture->matrix = yuv_matrix(MATRIX_BT601, true);
    return true;
}

bool nvjpeg_decode(Device *device, const JpegBatch *batch, Error *error) {
    JpegDecoder *decoder = &decoders[device->target.index];
    NvjpegImage outputs[MAX_JPEG_BATCH] = {0};
    int ready = 0;
    for (; ready < batch->count; ready++) {
        Picture *picture = batch->pictures[ready];
        if (!read_layout(decoder->handle, batch->files[ready], batch->sizes[ready], picture,
                         error) ||
            !allocate_picture(gpu_of(device), picture, error))
            break;
        for (int i = 0; i < plane_count(picture); i++) {
            outputs[ready].planes[i] = (unsigned char *)picture->planes[i].start;
            outputs[ready].pitches[i] = (size_t)picture->planes[i].pitch;
        }
        if (batch->channels == 1) // libjpeg's grey is the luma
            picture->channels = 1;
    }
    bool ok = ready == batch->count && run_batch(decoder, batch, outputs, error);
    for (int i = 0; !ok && i < ready; i++)
        release_picture(device, batch->pictures[i]);
    return ok;
}
