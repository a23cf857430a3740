#include "input/video_traits.h"

#include <math.h>

#include "image/ffmpeg.h"

// Steps in a stream's clock beyond these are removed, as the ffmpeg program does.
#define LONGEST_PAUSE 10.0
#define LONGEST_STEP_BACK 0.1
#define DEFAULT_PERIOD 0.04

// The matrix takes a stored (x, y) to the shown (m0 x + m3 y, m1 x + m4 y). It counts to the
// nearest quarter turn.
static int orientation_of(const int32_t *matrix) {
    if (fabs((double)matrix[1]) > fabs((double)matrix[0]))
        return matrix[1] > 0 ? (matrix[3] > 0 ? 5 : 6) : (matrix[3] > 0 ? 8 : 7);
    return matrix[4] >= 0 ? (matrix[0] >= 0 ? 1 : 2) : (matrix[0] >= 0 ? 4 : 3);
}

static const int32_t *display_matrix_of(const AVStream *stream) {
#if FFMPEG_HAS_CODED_SIDE_DATA
    const AVPacketSideData *data = ffmpeg.av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data,
        AV_PKT_DATA_DISPLAYMATRIX);
    return data ? (const int32_t *)data->data : NULL;
#else
    return (const int32_t *)ffmpeg.av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

VideoTraits video_traits_of(AVFormatContext *format, AVStream *stream) {
    AVRational rate = ffmpeg.av_guess_frame_rate(format, stream, NULL);
    AVRational aspect = ffmpeg.av_guess_sample_aspect_ratio(format, stream, NULL);
    const int32_t *matrix = display_matrix_of(stream);
    VideoTraits traits = {.tick = av_q2d(stream->time_base),
                          .period =
                              rate.num > 0 && rate.den > 0 ? 1 / av_q2d(rate) : DEFAULT_PERIOD,
                          .may_jump = format->iformat->flags & (AVFMT_TS_DISCONT | AVFMT_NOFILE),
                          .pixel_aspect = aspect.num > 0 && aspect.den > 0 ? av_q2d(aspect) : 1,
                          .orientation = matrix ? orientation_of(matrix) : 1};
    // Before FFmpeg 6, a bare stream's format does not say that it has none.
    traits.has_timestamps = !(format->iformat->flags & AVFMT_NOTIMESTAMPS) &&
                            (traits.may_jump || stream->start_time != AV_NOPTS_VALUE);
    // In a file that is played from its start, the sound may begin before the first frame.
    if (traits.may_jump && stream->start_time != AV_NOPTS_VALUE)
        traits.origin = stream->start_time;
    else if (format->start_time != AV_NOPTS_VALUE)
        traits.origin = llround((double)format->start_time / AV_TIME_BASE / traits.tick);
    return traits;
}

double video_next_time(VideoTraits *traits, int64_t timestamp) {
    double expected = traits->has_begun ? traits->previous + traits->period : 0, time = expected;
    if (traits->has_timestamps && timestamp != AV_NOPTS_VALUE)
        time = ((double)timestamp - (double)traits->origin) * traits->tick + traits->offset;
    if (traits->may_jump &&
        (time > expected + LONGEST_PAUSE || time < traits->previous - LONGEST_STEP_BACK)) {
        traits->offset += expected - time;
        time = expected;
    }
    traits->has_begun = true;
    return traits->previous = time;
}

void video_complete_frame(const VideoTraits *traits, const int32_t *display_matrix, Frame *frame) {
    Picture *picture = &frame->picture;
    picture_turn(picture, display_matrix ? orientation_of(display_matrix) : traits->orientation);
    frame->time = traits->previous;
    frame->period = traits->period;
    frame->pixel_aspect =
        picture->turn.is_transposed ? 1 / traits->pixel_aspect : traits->pixel_aspect;
    frame->image = (Image){NULL, picture->width, picture->height, 0};
}
