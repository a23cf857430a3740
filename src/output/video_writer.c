#include "output/video_writer.h"

#include <math.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "image/ffmpeg.h"
#include "image/maker_mark.h"

// All the usual frame rates divide it, and MPEG-4 takes no more than 65535.
enum { TICKS_PER_SECOND = 60000, MAX_RATIO_TERM = 255, QUANTIZER = 4 };

struct VideoWriter {
    char *path;
    AVFormatContext *format;
    const AVCodec *codec;
    AVCodecContext *encoder; // from the first frame on
    struct SwsContext *converter;
    AVFrame *frame;
    AVPacket *packet;
    int64_t next_tick, period_ticks;
    bool has_header;
    int status; // of the first call that failed
    Complaint complaint;
};

static bool succeeds(VideoWriter *writer, int status) {
    if (status < 0 && writer->status == 0)
        writer->status = status;
    return writer->status == 0;
}

static void writer_free(VideoWriter *writer) {
    ffmpeg.avcodec_free_context(&writer->encoder);
    ffmpeg.sws_freeContext(writer->converter);
    ffmpeg.av_frame_free(&writer->frame);
    ffmpeg.av_packet_free(&writer->packet);
    ffmpeg.avformat_free_context(writer->format);
    free(writer->path);
    free(writer);
}

static bool check_status(VideoWriter *writer, Error *error) {
    if (writer->status == 0)
        return true;
    complain_of_status(&writer->complaint, writer->status);
    return FAIL(error, "%s: cannot write it: %s", writer->path,
                complaint_read(&writer->complaint).text);
}

static bool open_file(VideoWriter *writer, const char *url, Error *error) {
    if (ffmpeg.avformat_alloc_output_context2(&writer->format, NULL, NULL, url) < 0 ||
        (writer->format->oformat->flags & AVFMT_NOFILE) ||
        !(writer->codec = ffmpeg.avcodec_find_encoder(writer->format->oformat->video_codec)))
        return FAIL(error, "%s: FFmpeg writes no video with this extension; use .mp4 or .mkv",
                    writer->path);
    writer->format->opaque = &writer->complaint;
    ffmpeg.av_dict_set(&writer->format->metadata, "comment", MAKER_MARK, 0);
    succeeds(writer, ffmpeg.avio_open(&writer->format->pb, url, AVIO_FLAG_WRITE));
    return check_status(writer, error);
}

VideoWriter *video_writer_open(const char *path, Error *error) {
    if (!check_replacement(path, NULL, error))
        return NULL;
    if (!ffmpeg_load(error)) {
        error_prepend(error, "%s: ", path);
        return NULL;
    }
    VideoWriter *writer = NEW(VideoWriter);
    *writer = (VideoWriter){.path = must_strdup(path),
                            .frame = ffmpeg_must(ffmpeg.av_frame_alloc()),
                            .packet = ffmpeg_must(ffmpeg.av_packet_alloc())};
    char *url = must_format("file:%s", path);
    bool ok = open_file(writer, url, error);
    free(url);
    if (!ok)
        writer_free(writer);
    return ok ? writer : NULL;
}

// Each encoder ignores the options of the others.
static bool open_encoder(VideoWriter *writer) {
    AVDictionary *options = NULL;
    ffmpeg.av_dict_set(&options, "preset", "veryfast", 0);   // x264
    ffmpeg.av_dict_set(&options, "deadline", "realtime", 0); // VP9
    ffmpeg.av_dict_set(&options, "cpu-used", "8", 0);
    if (writer->codec->id == AV_CODEC_ID_MPEG4) { // its default is 200 kbit/s at any size
        writer->encoder->flags |= AV_CODEC_FLAG_QSCALE;
        writer->encoder->global_quality = writer->frame->quality = QUANTIZER * FF_QP2LAMBDA;
    }
    int status = ffmpeg.avcodec_open2(writer->encoder, writer->codec, &options);
    ffmpeg.av_dict_free(&options);
    return succeeds(writer, status);
}

// Players want 4:2:0 colour, which needs even sizes. BT.601 is what swscale converts to.
static bool start_stream(VideoWriter *writer, const Image *image, const Frame *first) {
    AVStream *stream = ffmpeg_must(ffmpeg.avformat_new_stream(writer->format, NULL));
    AVCodecContext *encoder = ffmpeg_must(ffmpeg.avcodec_alloc_context3(writer->codec));
    writer->encoder = encoder;
    writer->period_ticks = llround(fmin(fmax(first->period * TICKS_PER_SECOND, 1), INT_MAX));
    encoder->opaque = &writer->complaint;
    encoder->width = writer->frame->width = round_up(image->width, 2);
    encoder->height = writer->frame->height = round_up(image->height, 2);
    encoder->pix_fmt = writer->frame->format = AV_PIX_FMT_YUV420P;
    encoder->colorspace = AVCOL_SPC_SMPTE170M;
    encoder->color_range = AVCOL_RANGE_MPEG;
    encoder->framerate = (AVRational){TICKS_PER_SECOND, (int)writer->period_ticks};
    // A format such as AVI stores a frame, if only an empty one, for every tick.
    bool has_fixed_rate = !path_has_extension(writer->path, SAVED_VIDEO_EXTENSIONS " m4v ts");
    encoder->time_base = (AVRational){1, TICKS_PER_SECOND};
    stream->time_base = has_fixed_rate ? av_inv_q(encoder->framerate) : encoder->time_base;
    if (has_fixed_rate) {
        encoder->time_base = stream->time_base;
        writer->period_ticks = 1;
    }
    encoder->sample_aspect_ratio = stream->sample_aspect_ratio =
        ffmpeg.av_d2q(first->pixel_aspect, MAX_RATIO_TERM);
    stream->avg_frame_rate = encoder->framerate;
    encoder->thread_count = 0; // as many as there are cores
    if (writer->format->oformat->flags & AVFMT_GLOBALHEADER)
        encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    writer->has_header =
        open_encoder(writer) &&
        succeeds(writer, ffmpeg.avcodec_parameters_from_context(stream->codecpar, encoder)) &&
        succeeds(writer, ffmpeg.av_frame_get_buffer(writer->frame, 0)) &&
        succeeds(writer, ffmpeg.avformat_write_header(writer->format, NULL));
    return writer->has_header;
}

// NULL flushes the encoder.
static void encode(VideoWriter *writer, const AVFrame *frame) {
    AVPacket *packet = writer->packet;
    int status = ffmpeg.avcodec_send_frame(writer->encoder, frame);
    while (succeeds(writer, status)) {
        status = ffmpeg.avcodec_receive_packet(writer->encoder, packet);
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF || !succeeds(writer, status))
            return;
        packet->duration = writer->period_ticks;
        ffmpeg.av_packet_rescale_ts(packet, writer->encoder->time_base,
                                    writer->format->streams[0]->time_base);
        status = ffmpeg.av_interleaved_write_frame(writer->format, packet);
    }
}

void video_writer_add(VideoWriter *writer, const Image *image, const Frame *frame) {
    AVFrame *yuv = writer->frame;
    if (writer->status || (!writer->encoder && !start_stream(writer, image, frame)))
        return;
    writer->converter = ffmpeg.sws_getCachedContext(writer->converter, image->width, image->height,
                                                    AV_PIX_FMT_RGB24, yuv->width, yuv->height,
                                                    yuv->format, SWS_BILINEAR, NULL, NULL, NULL);
    if (!succeeds(writer, writer->converter ? ffmpeg.av_frame_make_writable(yuv) : AVERROR(EINVAL)))
        return;
    ffmpeg.sws_scale(writer->converter, (const uint8_t *const[4]){image->pixels},
                     (const int[4]){3 * image->width}, 0, image->height, yuv->data, yuv->linesize);
    yuv->pts =
        llround(fmax(frame->time / av_q2d(writer->encoder->time_base), (double)writer->next_tick));
    writer->next_tick = yuv->pts + 1;
    encode(writer, yuv);
}

bool video_writer_close(VideoWriter *writer, Error *error) {
    if (writer->has_header) {
        encode(writer, NULL);
        succeeds(writer, ffmpeg.av_write_trailer(writer->format));
    }
    succeeds(writer, ffmpeg.avio_closep(&writer->format->pb));
    bool ok = check_status(writer, error);
    writer_free(writer);
    return ok;
}
