#include "decode/nvdec_session.h"

#include <string.h>

#include "base/alloc.h"
#include "base/library.h"

#define CUVID_SYMBOL(name) {"cuvid" #name, &cuvid.name},

enum { MAX_SURFACES = 32, MAX_IDLE_SESSIONS = 24 };

struct Cuvid cuvid;
static Error load_failure;

static Session idle[MAX_IDLE_SESSIONS]; // oldest first
static int idle_count;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

bool cuvid_succeeded(CUresult status, const char *call, Error *error) {
    return status == CUDA_SUCCESS ||
           FAIL(error, "NVDEC's %s fails with CUDA error %d", call, status);
}

static void load(void) {
    static const Symbol symbols[] = {CUVID_FUNCTIONS(CUVID_SYMBOL)};
    load_library("libnvcuvid.so.1", symbols, COUNT_OF(symbols), &load_failure);
}

// Before CUDA 12, only a call such as cudaFree makes it current.
bool bind_context(Gpu *gpu, Error *error) {
    return gpu_select(gpu, error) && CUDA_OK(cudaFree(NULL), error);
}

bool nvdec_start(Device *device, int *engines, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure.message)
        return FAIL(error,
                    "video needs NVDEC, which comes with the NVIDIA driver (in a container, with "
                    "its \"video\" capability): %s",
                    load_failure.message);
    CUVIDDECODECAPS abilities = {cudaVideoCodec_H264, .eChromaFormat = cudaVideoChromaFormat_420};
    if (!bind_context(gpu_of(device), error) || !CUVID_OK(GetDecoderCaps(&abilities), error))
        return false;
    *engines = max_int(abilities.nNumNVDECs, 1);
    return abilities.bIsSupported || FAIL(error, "%s has no video decoder", device->name);
}

static bool check_abilities(const CUVIDEOFORMAT *format, Error *error) {
    CUVIDDECODECAPS can = {format->codec, format->chroma_format,
                           .nBitDepthMinus8 = format->bit_depth_luma_minus8};
    unsigned width = format->coded_width, height = format->coded_height;
    return CUVID_OK(GetDecoderCaps(&can), error) &&
           ((can.bIsSupported && format->chroma_format == cudaVideoChromaFormat_420 &&
             format->bit_depth_chroma_minus8 == format->bit_depth_luma_minus8 &&
             width >= can.nMinWidth && width <= can.nMaxWidth && height >= can.nMinHeight &&
             height <= can.nMaxHeight && width * height / 256 <= can.nMaxMBCount) ||
            FAIL(error, "NVDEC does not take this size or format"));
}

static bool fits(const Session *session, const Session *wanted) {
    const CUVIDDECODECREATEINFO *held = &session->format, *format = &wanted->format;
    return session->gpu == wanted->gpu && held->CodecType == format->CodecType &&
           held->ulWidth == format->ulWidth && held->ulHeight == format->ulHeight &&
           held->ChromaFormat == format->ChromaFormat &&
           held->bitDepthMinus8 == format->bitDepthMinus8 &&
           held->ulNumDecodeSurfaces >= format->ulNumDecodeSurfaces;
}

// With the lock held.
static Session take_idle(int index) {
    Session session = idle[index];
    memmove(&idle[index], &idle[index + 1], (size_t)(--idle_count - index) * sizeof *idle);
    return session;
}

bool session_borrow(Gpu *gpu, const CUVIDEOFORMAT *format, Session *session, Error *error) {
    CUVIDDECODECREATEINFO wanted = {
        .ulWidth = format->coded_width,
        .ulHeight = format->coded_height,
        .ulNumDecodeSurfaces =
            (unsigned)min_int(format->min_num_decode_surfaces + DISPLAY_DELAY + 1, MAX_SURFACES),
        .CodecType = format->codec,
        .ChromaFormat = format->chroma_format,
        .ulCreationFlags = cudaVideoCreate_PreferCUVID,
        .bitDepthMinus8 = format->bit_depth_luma_minus8,
        .OutputFormat = format->bit_depth_luma_minus8 ? cudaVideoSurfaceFormat_P016
                                                      : cudaVideoSurfaceFormat_NV12,
        .DeinterlaceMode = cudaVideoDeinterlaceMode_Weave,
        .ulTargetWidth = format->coded_width,
        .ulTargetHeight = format->coded_height,
        .ulNumOutputSurfaces = 1};
    *session = (Session){gpu, NULL, wanted};
    pthread_mutex_lock(&idle_lock);
    for (int i = idle_count - 1; !session->handle && i >= 0; i--)
        if (fits(&idle[i], session))
            *session = take_idle(i);
    pthread_mutex_unlock(&idle_lock);
    if (session->handle)
        return true;
    if (!check_abilities(format, error))
        return false;
    CUvideodecoder handle;
    pthread_rwlock_wrlock(&capture_lock);
    bool ok = CUVID_OK(CreateDecoder(&handle, &wanted), error);
    pthread_rwlock_unlock(&capture_lock);
    session->handle = ok ? handle : NULL;
    return ok;
}

void session_return(Session *session) {
    if (!session->handle)
        return;
    pthread_mutex_lock(&idle_lock);
    Session oldest = idle_count == MAX_IDLE_SESSIONS ? take_idle(0) : (Session){0};
    idle[idle_count++] = *session;
    pthread_mutex_unlock(&idle_lock);
    session->handle = NULL;
    Error ignored;
    if (!oldest.handle || !bind_context(oldest.gpu, &ignored))
        return;
    pthread_rwlock_wrlock(&capture_lock);
    cuvid.DestroyDecoder(oldest.handle);
    pthread_rwlock_unlock(&capture_lock);
    bind_context(session->gpu, &ignored);
}
