#include "input/video.h"

#include "base/alloc.h"
#include "image/av_picture.h"
#include "input/demuxer.h"

enum { MAX_DECODER_THREADS = 16 }; // FFmpeg's own advice

struct Video {
    Demuxer *demuxer;
    AVCodecContext *decoder;
    Complaint complaint; // the decoder's
    AVPacket *packet;
    AVFrame *frame;
    struct SwsContext *converter;
    bool is_draining;
};

static bool open_decoder(Video *video, const FrameOptions *options, Error *error) {
    const AVStream *stream = video->demuxer->stream;
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(stream->codecpar->codec_id);
    if (!codec)
        return FAIL(error, "this FFmpeg has no decoder for its codec, %s",
                    ffmpeg.avcodec_get_name(stream->codecpar->codec_id));
    AVCodecContext *decoder = video->decoder = ffmpeg_must(ffmpeg.avcodec_alloc_context3(codec));
    int status = ffmpeg.avcodec_parameters_to_context(decoder, stream->codecpar);
    decoder->opaque = &video->complaint;
    decoder->pkt_timebase = stream->time_base;
    decoder->max_pixels = MAX_PICTURE_PIXELS;
    decoder->thread_count = clamp_int(options->threads, 1, MAX_DECODER_THREADS);
    if (options->is_live) // each thread that takes whole frames delays them by one
        decoder->thread_type = FF_THREAD_SLICE;
    if (status >= 0 && (status = ffmpeg.avcodec_open2(decoder, codec, NULL)) >= 0)
        return true;
    complain_of_status(&video->complaint, status);
    return FAIL(error, "its video stream is damaged or unsupported; FFmpeg says: %s",
                complaint_read(&video->complaint).text);
}

Video *video_open(const Input *input, const FrameOptions *options, const atomic_bool *cancel,
                  Error *error) {
    Demuxer *demuxer = demuxer_open(input, cancel, error);
    if (!demuxer)
        return NULL;
    Video *video = NEW(Video);
    *video = (Video){.demuxer = demuxer,
                     .packet = ffmpeg_must(ffmpeg.av_packet_alloc()),
                     .frame = ffmpeg_must(ffmpeg.av_frame_alloc())};
    if (open_decoder(video, options, error))
        return video;
    video_close(video);
    return NULL;
}

void video_close(Video *video) {
    if (!video)
        return;
    ffmpeg.avcodec_free_context(&video->decoder);
    ffmpeg.av_packet_free(&video->packet);
    ffmpeg.av_frame_free(&video->frame);
    ffmpeg.sws_freeContext(video->converter);
    demuxer_close(video->demuxer);
    free(video);
}

bool video_has_length(const Video *video) {
    return video->demuxer->has_length;
}

bool video_has_timestamps(const Video *video) {
    return video->demuxer->traits.has_timestamps;
}

// In the first group of a stream that was joined, a decoder misses earlier frames, and says so.
static void forgive_first_group(Video *video) {
    if (video->demuxer->skipped_packets && video->demuxer->key_packets == 1)
        complaint_clear(&video->complaint);
}

static void send_packet(Video *video) {
    forgive_first_group(video);
    video->is_draining = !demuxer_read(video->demuxer, video->packet);
    int status =
        ffmpeg.avcodec_send_packet(video->decoder, video->is_draining ? NULL : video->packet);
    if (status < 0)
        complain_of_status(&video->complaint, status);
}

static VideoStatus conclude(Video *video, Error *error) {
    const Demuxer *demuxer = video->demuxer;
    forgive_first_group(video);
    Complaint complaint =
        *demuxer->complaint.text ? demuxer->complaint : complaint_read(&video->complaint);
    if (*complaint.text)
        error_set(error, ERROR_GENERAL, "%sFFmpeg says: %s",
                  demuxer->traits.has_begun ? "" : "it is damaged or cut short; ", complaint.text);
    else if (!demuxer->traits.has_begun)
        error_set(error, ERROR_GENERAL, "the video has no %s",
                  demuxer->skipped_packets ? "key frame to start from" : "frames");
    return *complaint.text || !demuxer->traits.has_begun ? VIDEO_BROKEN : VIDEO_ENDED;
}

VideoStatus video_advance(Video *video, Error *error) {
    // While it drains, each of the decoder's threads may still fail once.
    for (int failures = 0; failures <= 2 * MAX_DECODER_THREADS;) {
        int status = ffmpeg.avcodec_receive_frame(video->decoder, video->frame);
        if (status >= 0) {
            video_next_time(&video->demuxer->traits, video->frame->best_effort_timestamp);
            return VIDEO_FRAME;
        }
        if (status == AVERROR_EOF)
            break;
        if (status != AVERROR(EAGAIN))
            complain_of_status(&video->complaint, status);
        if (status == AVERROR(EAGAIN) && !video->is_draining) {
            send_packet(video);
            failures = 0;
        } else {
            failures++;
        }
    }
    return conclude(video, error);
}

bool video_take(Video *video, Frame *frame, Error *error) {
    int32_t matrix[9];
    const AVFrameSideData *own =
        ffmpeg.av_frame_get_side_data(video->frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (own)
        memcpy(matrix, own->data, sizeof matrix);
    frame->decoded = video->frame;
    video->frame = ffmpeg_must(ffmpeg.av_frame_alloc());
    if (!picture_of_av_frame(&frame->decoded, &video->converter, &frame->picture, error))
        return false;
    video_complete_frame(&video->demuxer->traits, own ? matrix : NULL, frame);
    return true;
}
