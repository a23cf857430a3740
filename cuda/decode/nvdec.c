// H.264 and HEVC on the card's video engines, through the driver's libnvcuvid. These are the two
// codecs for which it reports damage.
#include "base/alloc.h"
#include "decode/nvdec_session.h"

struct VideoDecoder {
    Gpu *gpu;
    bool has_context; // its thread has
    VideoSegment segment;
    CUvideoparser parser;
    Session session; // once the parser has found the format
    Picture layout;  // of the segment's frames
    int left, top;   // of the part of a surface that is shown
    Error *error;    // for the parser's callbacks
    bool has_failed;
};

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
    if (decoder->session.handle) {
        error_set(decoder->error, ERROR_GENERAL, "the format changes within a segment");
        return fail(decoder);
    }
    if (!session_borrow(decoder->gpu, format, &decoder->session, decoder->error))
        return fail(decoder);
    decoder->layout = layout_of(format, &decoder->segment);
    decoder->left = format->display_area.left;
    decoder->top = format->display_area.top;
    return (int)decoder->session.format.ulNumDecodeSurfaces;
}

static int CUDAAPI on_picture(void *context, CUVIDPICPARAMS *picture) {
    VideoDecoder *decoder = context;
    return (!decoder->has_failed &&
            CUVID_OK(DecodePicture(decoder->session.handle, picture), decoder->error)) ||
           fail(decoder);
}

static bool copy_surface(const VideoDecoder *decoder, const uint8_t *surface, size_t pitch,
                         const Picture *to, Error *error) {
    const uint8_t *corner = surface + (size_t)decoder->left * to->planes[0].step;
    size_t first_rows[] = {decoder->top, decoder->session.format.ulTargetHeight + decoder->top / 2};
    size_t rows[] = {to->height, divide_up(to->height, 2)}, row_bytes = to->planes[0].pitch;
    for (int i = 0; i < 2; i++)
        if (!CUDA_OK(cudaMemcpy2DAsync((void *)to->planes[i].start, row_bytes,
                                       corner + first_rows[i] * pitch, pitch, row_bytes, rows[i],
                                       cudaMemcpyDeviceToDevice, cudaStreamPerThread),
                     error))
            return false;
    return finish_thread_stream(error);
}

static bool check_undamaged(const VideoDecoder *decoder, int index, Error *error) {
    CUVIDGETDECODESTATUS status = {0};
    return CUVID_OK(GetDecodeStatus(decoder->session.handle, index, &status), error) &&
           (status.decodeStatus < cuvidDecodeStatus_Error || FAIL(error, "a frame is damaged"));
}

static bool fetch_frame(const VideoDecoder *decoder, const CUVIDPARSERDISPINFO *shown,
                        const Picture *to, Error *error) {
    CUVIDPROCPARAMS request = {.progressive_frame = shown->progressive_frame,
                               .top_field_first = shown->top_field_first,
                               .output_stream = cudaStreamPerThread};
    unsigned long long surface;
    unsigned pitch;
    if (!CUVID_OK(MapVideoFrame64(decoder->session.handle, shown->picture_index, &surface, &pitch,
                                  &request),
                  error))
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers
    bool ok = copy_surface(decoder, (const uint8_t *)surface, pitch, to, error) &&
              check_undamaged(decoder, shown->picture_index, error);
    return CUVID_OK(UnmapVideoFrame64(decoder->session.handle, surface), error) && ok;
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

static void end_segment(VideoDecoder *decoder) {
    if (decoder->parser)
        cuvid.DestroyVideoParser(decoder->parser);
    decoder->parser = NULL;
    session_return(&decoder->session);
}

VideoDecoder *nvdec_open(Device *device) {
    VideoDecoder *decoder = NEW(VideoDecoder);
    decoder->gpu = gpu_of(device);
    return decoder;
}

void nvdec_close(VideoDecoder *decoder) {
    end_segment(decoder);
    free(decoder);
}

bool nvdec_begin_segment(VideoDecoder *decoder, const VideoSegment *segment, Error *error) {
    end_segment(decoder);
    decoder->segment = *segment;
    decoder->has_failed = false;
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
    if (!bytes)
        end_segment(decoder);
    return !decoder->has_failed && cuvid_succeeded(status, "ParseVideoData", error);
}
