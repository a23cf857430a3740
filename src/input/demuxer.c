#include "input/demuxer.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "input/interruption.h"
#include "input/stream_address.h"

#define SECONDS_TO_ANSWER 10.0
#define CAMERA_POLL_SECONDS 0.002

typedef struct {
    const char *prefixes[2];         // the second is the first with an s
    const char *protocols, *formats; // that FFmpeg may use
} Scheme;

// A playlist names further URLs, which the user has not typed, so no such format is listed.
static const Scheme schemes[] = {
    {{"rtsp://", "rtsps://"}, "rtsp,rtsps,rtp,udp,tcp,tls", "rtsp,mpegts"},
    {{"http://", "https://"},
     "http,https,httpproxy,tcp,tls",
     "mov,matroska,mpegts,mpeg,flv,live_flv,avi,asf,ogg,mxf,dhav,mpjpeg,mjpeg,jpeg_pipe,image2,"
     "h264,hevc,m4v,mpegvideo,ivf,yuv4mpegpipe"},
};

static const Scheme *scheme_of(const char *url) {
    for (const Scheme *at = schemes; at < schemes + COUNT_OF(schemes); at++)
        for (int i = 0; i < COUNT_OF(at->prefixes); i++)
            if (strncasecmp(url, at->prefixes[i], strlen(at->prefixes[i])) == 0)
                return at;
    return NULL;
}

static bool is_overdue(const Demuxer *demuxer) {
    return demuxer->deadline && clock_seconds() > demuxer->deadline;
}

static int should_stop(void *context) {
    const Demuxer *demuxer = context;
    return is_interrupted(demuxer->cancel) || is_overdue(demuxer);
}

static void renew_deadline(Demuxer *demuxer) {
    if (!demuxer->bytes.io)
        demuxer->deadline = clock_seconds() + SECONDS_TO_ANSWER;
}

static void complain(Demuxer *demuxer, int status) {
    complain_of_status(&demuxer->complaint, is_overdue(demuxer) ? AVERROR(ETIMEDOUT) : status);
}

static int open_format(Demuxer *demuxer, const char *name, const char *format,
                       AVDictionary **options) {
    renew_deadline(demuxer);
    int status = ffmpeg.avformat_open_input(
        &demuxer->format, name, format ? ffmpeg.av_find_input_format(format) : NULL, options);
    ffmpeg.av_dict_free(options);
    if (status < 0)
        complain(demuxer, status);
    return status;
}

// The whitelist keeps a playlist that poses as a video off the network.
static bool open_local(Demuxer *demuxer, const char *path, Error *error) {
    if (!byte_source_open(&demuxer->bytes, path, demuxer->cancel, error))
        return false;
    demuxer->format->pb = demuxer->bytes.io;
    demuxer->format->opaque = &demuxer->complaint;
    AVDictionary *options = NULL;
    ffmpeg.av_dict_set(&options, "protocol_whitelist", "file", 0);
    char *name = must_format("file:%s", path);
    int status = open_format(demuxer, name, NULL, &options);
    free(name);
    return status >= 0 || FAIL(error, "it is damaged, cut short or no video; FFmpeg says: %s",
                               demuxer->complaint.text);
}

// FFmpeg's log may quote the URL, so only its statuses are kept.
static bool open_url(Demuxer *demuxer, const char *url, Error *error) {
    const Scheme *kind = scheme_of(url);
    if (!kind)
        return FAIL(error, "nn opens only URLs that start with rtsp, rtsps, http or https");
    AVDictionary *options = NULL;
    ffmpeg.av_dict_set(&options, "protocol_whitelist", kind->protocols, 0);
    ffmpeg.av_dict_set(&options, "format_whitelist", kind->formats, 0);
    ffmpeg.av_dict_set(&options, "rtsp_flags", "prefer_tcp", 0); // UDP loses packets under load
    ffmpeg.av_dict_set(&options, "pattern_type", "none", 0);
    demuxer->format->max_analyze_duration = AV_TIME_BASE;
    size_t scheme = strcspn(url, ":");
    char *lowered = must_format("%.*s%s", (int)scheme, kind->prefixes[1], url + scheme);
    int status = open_format(demuxer, lowered, NULL, &options);
    free(lowered);
    if (status == AVERROR(EINVAL) || status == AVERROR_INVALIDDATA)
        return FAIL(error, "it gives no video that nn reads; nn follows no playlist or web page, "
                           "so give the stream's own URL");
    return status >= 0 || FAIL(error, "cannot open it: %s", demuxer->complaint.text);
}

static bool open_camera(Demuxer *demuxer, const char *path, Error *error) {
    AVDictionary *options = NULL;
    demuxer->format->flags |= AVFMT_FLAG_NONBLOCK; // or a read could not be interrupted
    demuxer->format->opaque = &demuxer->complaint;
    return ffmpeg_load_devices(error) &&
           (open_format(demuxer, path, "v4l2", &options) >= 0 ||
            FAIL(error, "cannot open the camera: %s", demuxer->complaint.text));
}

static bool choose_stream(Demuxer *demuxer, Error *error) {
    AVFormatContext *format = demuxer->format;
    renew_deadline(demuxer);
    ffmpeg.avformat_find_stream_info(format, NULL); // if it fails, so does reading, with a cause
    bool has_sound = false;
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        has_sound |= stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
        if (!demuxer->stream && stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC))
            demuxer->stream = stream;
        else
            stream->discard = AVDISCARD_ALL;
    }
    if (!demuxer->stream)
        return FAIL(error, has_sound ? "it has sound but no video" : "it has no video stream");
    demuxer->traits = video_traits_of(format, demuxer->stream);
    demuxer->has_length = format->pb && ffmpeg.avio_size(format->pb) > 0;
    demuxer->may_be_joined =
        demuxer->traits.may_jump || !demuxer->traits.has_timestamps || !demuxer->has_length;
    return true;
}

Demuxer *demuxer_open(const Input *input, const atomic_bool *cancel, Error *error) {
    if (!ffmpeg_load(error))
        return NULL;
    Demuxer *demuxer = NEW(Demuxer);
    demuxer->cancel = cancel;
    demuxer->format = ffmpeg_must(ffmpeg.avformat_alloc_context());
    demuxer->format->interrupt_callback = (AVIOInterruptCB){should_stop, demuxer};
    bool ok = !input->address             ? open_local(demuxer, input->path, error)
              : is_camera(input->address) ? open_camera(demuxer, input->address, error)
                                          : open_url(demuxer, input->address, error);
    if (ok && choose_stream(demuxer, error))
        return demuxer;
    demuxer_close(demuxer);
    return NULL;
}

void demuxer_close(Demuxer *demuxer) {
    if (!demuxer)
        return;
    ffmpeg.avformat_close_input(&demuxer->format);
    byte_source_close(&demuxer->bytes);
    free(demuxer);
}

// Frames that precede the first key frame, in the stream or on the screen, refer to missing ones.
static bool can_be_decoded(Demuxer *demuxer, const AVPacket *packet) {
    if ((packet->flags & AV_PKT_FLAG_KEY) && demuxer->key_packets++ == 0)
        demuxer->first_timestamp = packet->pts;
    bool is_early = demuxer->key_packets == 0 ||
                    (demuxer->skipped_packets && demuxer->key_packets == 1 &&
                     packet->pts != AV_NOPTS_VALUE && packet->pts < demuxer->first_timestamp);
    demuxer->skipped_packets += demuxer->may_be_joined && is_early;
    return !demuxer->may_be_joined || !is_early;
}

// A server that has stated no length ends its stream by closing it, which FFmpeg calls an error.
static void note_end(Demuxer *demuxer, int status) {
    const AVIOContext *io = demuxer->format->pb;
    if (status == AVERROR_EOF && io && io->error < 0)
        status = io->error;
    bool is_closed = status == AVERROR(EIO) && io && !demuxer->bytes.io && !demuxer->has_length;
    if (status != AVERROR_EOF && !is_closed)
        complain(demuxer, status);
}

bool demuxer_read(Demuxer *demuxer, AVPacket *packet) {
    renew_deadline(demuxer);
    for (;;) {
        ffmpeg.av_packet_unref(packet);
        int status =
            should_stop(demuxer) ? AVERROR_EXIT : ffmpeg.av_read_frame(demuxer->format, packet);
        if (status == AVERROR(EAGAIN)) {
            await_seconds(CAMERA_POLL_SECONDS, demuxer->cancel);
        } else if (status < 0) {
            note_end(demuxer, status);
            return false;
        } else if (packet->stream_index == demuxer->stream->index && packet->size > 0) {
            renew_deadline(demuxer);
            if (can_be_decoded(demuxer, packet))
                return true;
        }
    }
}
