// H.264 and HEVC on the card's video engines, through the driver's libnvcuvid. These are the two
// codecs for which it reports damage.
#include <ffnvcodec/dynlink_cuda.h>
// dynlink_cuda.h comes first.
#include <ffnvcodec/dynlink_nvcuvid.h>

#include "base/alloc.h"
#include "base/library.h"
#include "decode/decode.h"

// Frames are fetched this many behind their decoding, which keeps the engine busy.
enum { DISPLAY_DELAY = 4, MAX_SURFACES = 32 };

// clang-format off
#define CUVID_FUNCTIONS(X) \
    X(GetDecoderCaps) X(CreateDecoder) X(DestroyDecoder) X(DecodePicture) X(GetDecodeStatus) \
    X(MapVideoFrame64) X(UnmapVideoFrame64) X(CreateVideoParser) X(ParseVideoData) \
    X(DestroyVideoParser)
// clang-format on
#define CUVID_FIELD(name) tcuvid##name *(name);
#define CUVID_SYMBOL(name) {"cuvid" #name, &cuvid.name},
#define CUVID_OK(call, error) cuvid_succeeded(cuvid.call, #call, error)

static struct { CUVID_FUNCTIONS(CUVID_FIELD) } cuvid;
static Error load_failure;

// Destroying an engine takes a tenth of a second, so closed decoders keep theirs for the next user.
static VideoDecoder *closed_decoders;
static pthread_mutex_t closed_lock = PTHREAD_MUTEX_INITIALIZER;

struct VideoDecoder {
    Gpu *gpu;
    bool has_context;      // its thread has
    CUvideodecoder engine; // kept from segment to segment while it fits
    CUVIDDECODECREATEINFO engine_format;

    VideoSegment segment;
    CUvideoparser parser;
    bool has_format;
    Picture layout; // of the segment's frames
    int left, top;  // of the part of a surface that is shown
    Error *error;   // for the parser's callbacks
    bool has_failed;
    VideoDecoder *next_closed;
};

static bool cuvid_succeeded(CUresult status, const char *call, Error *error) {
    return status == CUDA_SUCCESS ||
           FAIL(error, "NVDEC's %s fails with CUDA error %d", call, status);
}

static void load(void) {
    static const Symbol symbols[] = {CUVID_FUNCTIONS(CUVID_SYMBOL)};
    load_library("libnvcuvid.so.1", symbols, COUNT_OF(symbols), &load_failure);
}

// libnvcuvid uses the thread's context, which before CUDA 12 only a call such as cudaFree sets.
static bool bind_context(Gpu *gpu, Error *error) {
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

static void destroy_engine(VideoDecoder *decoder) {
    if (!decoder->engine)
        return;
    pthread_rwlock_wrlock(&capture_lock);
    cuvid.DestroyDecoder(decoder->engine);
    pthread_rwlock_unlock(&capture_lock);
    decoder->engine = NULL;
}

static bool engine_fits(const VideoDecoder *decoder, const CUVIDDECODECREATEINFO *wanted) {
    const CUVIDDECODECREATEINFO *held = &decoder->engine_format;
    return decoder->engine && held->CodecType == wanted->CodecType &&
           held->ulWidth == wanted->ulWidth && held->ulHeight == wanted->ulHeight &&
           held->ChromaFormat == wanted->ChromaFormat &&
           held->bitDepthMinus8 == wanted->bitDepthMinus8 &&
           held->ulNumDecodeSurfaces >= wanted->ulNumDecodeSurfaces;
}

// Surfaces keep the coded size, so that the engine never scales; the copy crops them.
static bool fit_engine(VideoDecoder *decoder, const CUVIDEOFORMAT *format, Error *error) {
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
    if (engine_fits(decoder, &wanted))
        return true;
    destroy_engine(decoder);
    decoder->engine_format = wanted;
    if (!check_abilities(format, error))
        return false;
    pthread_rwlock_wrlock(&capture_lock);
    bool ok = CUVID_OK(CreateDecoder(&decoder->engine, &wanted), error);
    pthread_rwlock_unlock(&capture_lock);
    if (!ok)
        decoder->engine = NULL;
    return ok;
}

// NV12, or the same with 16 bits a sample.
static Picture layout_of(const CUVIDEOFORMAT *format, const VideoSegment *segment) {
    int width = format->display_area.right - format->display_area.left;
    int bytes = format->bit_depth_luma_minus8 ? 2 : 1, pitch = round_up(width, 2) * bytes;
    int matrix = format->video_signal_description.matrix_coefficients;
    return (Picture){
        .width = width,
        .height = format->display_area.bottom - format->display_area.top,
        .planes = {{NULL, bytes, pitch}, {NULL, 2 * bytes, pitch}, {NULL, 2 * bytes, pitch}},
        .interleaves_chroma = true,
        .chroma_shift_x = 1,
        .chroma_shift_y = 1,
        .excess_bits = 8 * (bytes - 1),
        .matrix = yuv_matrix(matrix == 0 || matrix == MATRIX_UNSPECIFIED ? segment->matrix : matrix,
                             format->video_signal_description.video_full_range_flag ||
                                 segment->is_full_range)};
}

// The three callbacks give 0 for a failure.

static int fail(VideoDecoder *decoder) {
    decoder->has_failed = true;
    return 0;
}

static int CUDAAPI on_format(void *context, CUVIDEOFORMAT *format) {
    VideoDecoder *decoder = context;
    if (decoder->has_format) {
        error_set(decoder->error, ERROR_GENERAL, "the format changes within a segment");
        return fail(decoder);
    }
    if (!fit_engine(decoder, format, decoder->error))
        return fail(decoder);
    decoder->has_format = true;
    decoder->layout = layout_of(format, &decoder->segment);
    decoder->left = format->display_area.left;
    decoder->top = format->display_area.top;
    return (int)decoder->engine_format.ulNumDecodeSurfaces;
}

static int CUDAAPI on_picture(void *context, CUVIDPICPARAMS *picture) {
    VideoDecoder *decoder = context;
    return (!decoder->has_failed &&
            CUVID_OK(DecodePicture(decoder->engine, picture), decoder->error)) ||
           fail(decoder);
}

static bool copy_surface(const VideoDecoder *decoder, const uint8_t *surface, size_t pitch,
                         const Picture *to, Error *error) {
    const uint8_t *corner = surface + (size_t)decoder->left * to->planes[0].step;
    size_t first_rows[] = {decoder->top, decoder->engine_format.ulTargetHeight + decoder->top / 2};
    size_t rows[] = {to->height, divide_up(to->height, 2)}, row_bytes = to->planes[0].pitch;
    for (int i = 0; i < 2; i++)
        if (!CUDA_OK(cudaMemcpy2DAsync((void *)to->planes[i].start, row_bytes,
                                       corner + first_rows[i] * pitch, pitch, row_bytes, rows[i],
                                       cudaMemcpyDeviceToDevice, cudaStreamPerThread),
                     error))
            return false;
    return finish_thread_stream(error);
}

// Cards before Maxwell cannot say, and nn does not run on them.
static bool check_undamaged(const VideoDecoder *decoder, int index, Error *error) {
    CUVIDGETDECODESTATUS status = {0};
    return CUVID_OK(GetDecodeStatus(decoder->engine, index, &status), error) &&
           (status.decodeStatus < cuvidDecodeStatus_Error || FAIL(error, "a frame is damaged"));
}

static bool fetch_frame(const VideoDecoder *decoder, const CUVIDPARSERDISPINFO *shown,
                        const Picture *to, Error *error) {
    CUVIDPROCPARAMS request = {.progressive_frame = shown->progressive_frame,
                               .top_field_first = shown->top_field_first,
                               .output_stream = cudaStreamPerThread};
    unsigned long long surface;
    unsigned pitch;
    if (!CUVID_OK(
            MapVideoFrame64(decoder->engine, shown->picture_index, &surface, &pitch, &request),
            error))
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers
    bool ok = copy_surface(decoder, (const uint8_t *)surface, pitch, to, error) &&
              check_undamaged(decoder, shown->picture_index, error);
    return CUVID_OK(UnmapVideoFrame64(decoder->engine, surface), error) && ok;
}

static int CUDAAPI on_display(void *context, CUVIDPARSERDISPINFO *shown) {
    VideoDecoder *decoder = context;
    Picture picture = decoder->layout;
    if (decoder->has_failed || !allocate_picture(decoder->gpu, &picture, decoder->error))
        return fail(decoder);
    if (!fetch_frame(decoder, shown, &picture, decoder->error)) {
        release_picture(&decoder->gpu->device, &picture);
        return fail(decoder);
    }
    if (decoder->segment.deliver(decoder->segment.context, &picture, shown->timestamp))
        return 1;
    error_set(decoder->error, ERROR_GENERAL, "a frame was refused");
    return fail(decoder);
}

static void destroy_parser(VideoDecoder *decoder) {
    if (decoder->parser)
        cuvid.DestroyVideoParser(decoder->parser);
    decoder->parser = NULL;
}

VideoDecoder *nvdec_open(Device *device) {
    pthread_mutex_lock(&closed_lock);
    VideoDecoder **link = &closed_decoders;
    while (*link && (*link)->gpu != gpu_of(device))
        link = &(*link)->next_closed;
    VideoDecoder *decoder = *link ? *link : NEW(VideoDecoder);
    *link = decoder->next_closed;
    pthread_mutex_unlock(&closed_lock);
    decoder->gpu = gpu_of(device);
    decoder->has_context = false;
    return decoder;
}

void nvdec_close(VideoDecoder *decoder) {
    destroy_parser(decoder);
    pthread_mutex_lock(&closed_lock);
    decoder->next_closed = closed_decoders;
    closed_decoders = decoder;
    pthread_mutex_unlock(&closed_lock);
}

bool nvdec_begin_segment(VideoDecoder *decoder, const VideoSegment *segment, Error *error) {
    destroy_parser(decoder);
    decoder->segment = *segment;
    decoder->has_format = decoder->has_failed = false;
    CUVIDPARSERPARAMS parameters = {.CodecType = segment->codec == CODEC_HEVC ? cudaVideoCodec_HEVC
                                                                              : cudaVideoCodec_H264,
                                    .ulMaxNumDecodeSurfaces = 1, // on_format gives the real number
                                    .ulMaxDisplayDelay = DISPLAY_DELAY,
                                    .pUserData = decoder,
                                    .pfnSequenceCallback = on_format,
                                    .pfnDecodePicture = on_picture,
                                    .pfnDisplayPicture = on_display};
    decoder->has_context = decoder->has_context || bind_context(decoder->gpu, error);
    return decoder->has_context &&
           CUVID_OK(CreateVideoParser(&decoder->parser, &parameters), error);
}

bool nvdec_decode_packet(VideoDecoder *decoder, const uint8_t *bytes, size_t size,
                         int64_t timestamp, Error *error) {
    CUVIDSOURCEDATAPACKET packet = {bytes ? CUVID_PKT_TIMESTAMP : CUVID_PKT_ENDOFSTREAM, size,
                                    bytes, timestamp};
    decoder->error = error;
    CUresult status = cuvid.ParseVideoData(decoder->parser, &packet);
    return !decoder->has_failed && cuvid_succeeded(status, "ParseVideoData", error);
}
