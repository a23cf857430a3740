#include "image/av_picture.h"

#include <string.h>

#include "image/ffmpeg.h"

// Older decoders state the range in the format's name, as in yuvj420p.
static bool is_full_range(const AVFrame *frame, const AVPixFmtDescriptor *format) {
    return frame->color_range == AVCOL_RANGE_JPEG || strncmp(format->name, "yuvj", 4) == 0;
}

static bool is_plain_yuv(const AVFrame *frame, const AVPixFmtDescriptor *format) {
    const uint64_t harmless = AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_ALPHA;
    bool is_planar = format->flags & AV_PIX_FMT_FLAG_PLANAR;
    return format->nb_components >= 3 && !(format->flags & ~harmless) && frame->linesize[0] > 0 &&
           (is_planar || frame->format == AV_PIX_FMT_YUYV422 ||
            frame->format == AV_PIX_FMT_UYVY422);
}

static Picture describe_yuv(const AVFrame *frame, const AVPixFmtDescriptor *format) {
    Picture picture = {.width = frame->width,
                       .height = frame->height,
                       .chroma_shift_x = format->log2_chroma_w,
                       .chroma_shift_y = format->log2_chroma_h,
                       .excess_bits = format->comp[0].depth + format->comp[0].shift - 8,
                       .matrix = yuv_matrix(frame->colorspace, is_full_range(frame, format))};
    for (int i = 0; i < 3; i++) {
        const AVComponentDescriptor *part = &format->comp[i];
        picture.planes[i] = (Plane){frame->data[part->plane] + part->offset, part->step,
                                    frame->linesize[part->plane]};
    }
    return picture;
}

static bool convert_to_rgb(const AVFrame *frame, const AVPixFmtDescriptor *format,
                           struct SwsContext **converter, AVFrame *rgb, Error *error) {
    enum { UNCHANGED = 1 << 16 }; // contrast and saturation
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->width = frame->width;
    rgb->height = frame->height;
    *converter = ffmpeg.sws_getCachedContext(
        *converter, frame->width, frame->height, frame->format, rgb->width, rgb->height,
        rgb->format, SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, NULL, NULL, NULL);
    if (!*converter)
        return FAIL(error, "FFmpeg cannot convert its pixel format, %s", format->name);
    if (ffmpeg.av_frame_get_buffer(rgb, 0) < 0)
        return FAIL_AS(error, ERROR_MEMORY, "out of memory for a frame");
    const int *matrix = ffmpeg.sws_getCoefficients(frame->colorspace);
    if (format->nb_components >= 3 && !(format->flags & AV_PIX_FMT_FLAG_RGB))
        ffmpeg.sws_setColorspaceDetails(*converter, matrix, is_full_range(frame, format), matrix,
                                        true, 0, UNCHANGED, UNCHANGED);
    ffmpeg.sws_scale(*converter, (const uint8_t *const *)frame->data, frame->linesize, 0,
                     frame->height, rgb->data, rgb->linesize);
    return true;
}

bool picture_of_av_frame(AVFrame **frame, struct SwsContext **converter, Picture *picture,
                         Error *error) {
    const AVPixFmtDescriptor *format = ffmpeg.av_pix_fmt_desc_get((*frame)->format);
    if (!check_picture_size((*frame)->width, (*frame)->height, error))
        return false;
    if (is_plain_yuv(*frame, format)) {
        *picture = describe_yuv(*frame, format);
        return true;
    }
    AVFrame *rgb = ffmpeg_must(ffmpeg.av_frame_alloc());
    bool ok = convert_to_rgb(*frame, format, converter, rgb, error);
    ffmpeg.av_frame_free(frame);
    *frame = rgb;
    *picture = (Picture){.width = rgb->width,
                         .height = rgb->height,
                         .channels = 3,
                         .planes = {{rgb->data[0], 3, rgb->linesize[0]}}};
    return ok;
}

static bool decode_only_frame(const uint8_t *bytes, size_t size, AVFrame *frame, Error *error) {
    Complaint complaint = {""};
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(AV_CODEC_ID_BMP);
    AVCodecContext *decoder = ffmpeg_must(ffmpeg.avcodec_alloc_context3(codec));
    AVPacket *packet = ffmpeg_must(ffmpeg.av_packet_alloc());
    decoder->opaque = &complaint;
    decoder->max_pixels = MAX_PICTURE_PIXELS;
    int status = ffmpeg.avcodec_open2(decoder, codec, NULL);
    if (status >= 0 && (status = ffmpeg.av_new_packet(packet, (int)size)) >= 0) {
        memcpy(packet->data, bytes, size);
        status = ffmpeg.avcodec_send_packet(decoder, packet);
    }
    if (status < 0 || (status = ffmpeg.avcodec_receive_frame(decoder, frame)) < 0)
        complain_of_status(&complaint, status);
    ffmpeg.av_packet_free(&packet);
    ffmpeg.avcodec_free_context(&decoder);
    return !*complaint.text || FAIL(error, "the file is damaged: %s", complaint.text);
}

bool run_length_bmp_decode(const uint8_t *bytes, size_t size, Image *image, Error *error) {
    if (!ffmpeg_load(error))
        return false;
    AVFrame *frame = ffmpeg_must(ffmpeg.av_frame_alloc());
    struct SwsContext *converter = NULL;
    Picture picture;
    bool ok = decode_only_frame(bytes, size, frame, error) &&
              picture_of_av_frame(&frame, &converter, &picture, error) &&
              picture_to_image(&picture, 3, image, error);
    ffmpeg.sws_freeContext(converter);
    ffmpeg.av_frame_free(&frame);
    return ok;
}
