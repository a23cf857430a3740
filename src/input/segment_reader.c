#include "input/segment_reader.h"

#include "base/alloc.h"
#include "input/demuxer.h"

// A decoder idles briefly between segments, so very short groups of pictures are joined.
enum { LEAST_SEGMENT_PACKETS = 32, MOST_PACKETS_AT_ONCE = 1024, MOST_BYTES_AT_ONCE = 64 << 20 };

typedef enum {
    FRAME_ORDINARY,
    FRAME_KEY,     // with the parameter sets; all later frames but its leading ones decode from it
    FRAME_LEADING, // follows a key frame in the stream, but is shown before it
} FrameKind;

struct SegmentReader {
    Demuxer *demuxer;
    AVBSFContext *filter; // adds start codes
    bool is_hevc;
    long serial;
    int64_t latest;         // of the timestamps in the segment
    int length;             // of the segment
    SegmentPackets carried; // what was read of the next segment
    bool is_refused;
};

void segment_packets_free(SegmentPackets *packets) {
    for (int i = 0; i < packets->count; i++)
        ffmpeg.av_packet_free(&packets->items[i].packet);
    free(packets->items);
    *packets = (SegmentPackets){0};
}

// From the types of its NAL units, up to the first slice (table 7-1 of H.264 and of H.265).
static FrameKind kind_of(const AVPacket *packet, bool is_hevc) {
    enum { H264_IDR = 5, H264_SPS = 7 };
    enum { RADL_N = 6, RASL_R = 9, IDR_W_RADL = 19, CRA = 21, HEVC_VPS = 32, HEVC_SPS = 33 };
    bool has_parameters = false;
    const uint8_t *at = packet->data, *end = packet->data + packet->size;
    while ((at = memmem(at, (size_t)(end - at), "\0\0\1", 3)) && (at += 3) < end) {
        int type = is_hevc ? *at >> 1 & 63 : *at & 31;
        has_parameters |= type == (is_hevc ? HEVC_SPS : H264_SPS);
        if (is_hevc ? type >= HEVC_VPS : type == 0 || type > H264_IDR)
            continue;
        if (is_hevc && type >= RADL_N && type <= RASL_R)
            return FRAME_LEADING;
        bool is_key = is_hevc ? type >= IDR_W_RADL && type <= CRA : type == H264_IDR;
        return is_key && has_parameters ? FRAME_KEY : FRAME_ORDINARY;
    }
    return FRAME_ORDINARY;
}

static bool open_filter(SegmentReader *reader) {
    const AVBitStreamFilter *kind =
        ffmpeg.av_bsf_get_by_name(reader->is_hevc ? "hevc_mp4toannexb" : "h264_mp4toannexb");
    const AVStream *stream = reader->demuxer->stream;
    if (!kind || ffmpeg.av_bsf_alloc(kind, &reader->filter) < 0)
        return false;
    reader->filter->time_base_in = stream->time_base;
    return ffmpeg.avcodec_parameters_copy(reader->filter->par_in, stream->codecpar) >= 0 &&
           ffmpeg.av_bsf_init(reader->filter) >= 0;
}

// False at the end, and if the file is refused.
static bool read_packet(SegmentReader *reader, SegmentPacket *next) {
    Demuxer *demuxer = reader->demuxer;
    AVPacket *packet = ffmpeg_must(ffmpeg.av_packet_alloc());
    bool is_read = demuxer_read(demuxer, packet), is_timed = demuxer->traits.has_timestamps;
    reader->is_refused |= *demuxer->complaint.text || demuxer->skipped_packets ||
                          (is_read && ((packet->flags & AV_PKT_FLAG_CORRUPT) ||
                                       (is_timed && packet->pts == AV_NOPTS_VALUE) ||
                                       ffmpeg.av_bsf_send_packet(reader->filter, packet) < 0 ||
                                       ffmpeg.av_bsf_receive_packet(reader->filter, packet) < 0));
    if (!is_read || reader->is_refused) {
        ffmpeg.av_packet_free(&packet);
        return false;
    }
    *next = (SegmentPacket){packet, is_timed ? packet->pts : reader->serial++,
                            !(packet->flags & AV_PKT_FLAG_DISCARD)};
    return true;
}

SegmentReader *segment_reader_open(const Input *input, const atomic_bool *cancel,
                                   VideoTraits *traits, VideoSegment *segment) {
    Error ignored;
    Demuxer *demuxer = demuxer_open(input, cancel, &ignored);
    if (!demuxer)
        return NULL;
    const AVCodecParameters *codec = demuxer->stream->codecpar;
    SegmentReader *reader = NEW(SegmentReader);
    *reader = (SegmentReader){.demuxer = demuxer, .is_hevc = codec->codec_id == AV_CODEC_ID_HEVC};
    *traits = demuxer->traits;
    *segment = (VideoSegment){.codec = reader->is_hevc ? CODEC_HEVC : CODEC_H264,
                              .matrix = codec->color_space,
                              .is_full_range = codec->color_range == AVCOL_RANGE_JPEG};
    SegmentPacket first;
    if ((reader->is_hevc || codec->codec_id == AV_CODEC_ID_H264) && open_filter(reader) &&
        read_packet(reader, &first)) {
        APPEND(reader->carried.items, reader->carried.count, first);
        if (kind_of(first.packet, reader->is_hevc) == FRAME_KEY)
            return reader;
    }
    segment_reader_close(reader);
    return NULL;
}

void segment_reader_close(SegmentReader *reader) {
    if (!reader)
        return;
    segment_packets_free(&reader->carried);
    ffmpeg.av_bsf_free(&reader->filter);
    demuxer_close(reader->demuxer);
    free(reader);
}

// The key frame starts the next segment. Its leading frames may refer to both sides, so they end
// this one, after a copy of it that is not shown.
static void cut_at(SegmentReader *reader, SegmentPacket key, SegmentPackets *packets) {
    APPEND(reader->carried.items, reader->carried.count, key);
    SegmentPacket next;
    for (int leading = 0; read_packet(reader, &next); leading++) {
        if (kind_of(next.packet, reader->is_hevc) != FRAME_LEADING) {
            APPEND(reader->carried.items, reader->carried.count, next);
            return;
        }
        if (leading == 0)
            APPEND(packets->items, packets->count,
                   (SegmentPacket){ffmpeg_must(ffmpeg.av_packet_clone(key.packet)), key.timestamp,
                                   .is_shown = false});
        APPEND(packets->items, packets->count, next);
        reader->is_refused |= leading > MOST_PACKETS_AT_ONCE;
    }
}

SegmentStatus segment_reader_read(SegmentReader *reader, SegmentPackets *packets) {
    *packets = reader->carried;
    reader->carried = (SegmentPackets){0};
    if (packets->count > 0) {
        reader->length = packets->count;
        reader->latest = packets->items[packets->count - 1].timestamp;
    }
    SegmentPacket next;
    for (size_t bytes = 0; packets->count < MOST_PACKETS_AT_ONCE && bytes < MOST_BYTES_AT_ONCE;) {
        if (!read_packet(reader, &next))
            return reader->is_refused ? SEGMENT_REFUSED : SEGMENT_ENDS_VIDEO;
        // Within a segment frames are shown in the order of their timestamps, so one that steps
        // back starts another.
        if (kind_of(next.packet, reader->is_hevc) == FRAME_KEY &&
            (reader->length >= LEAST_SEGMENT_PACKETS || next.timestamp <= reader->latest)) {
            cut_at(reader, next, packets);
            return reader->is_refused ? SEGMENT_REFUSED : SEGMENT_ENDS;
        }
        APPEND(packets->items, packets->count, next);
        bytes += (size_t)next.packet->size;
        reader->length++;
        reader->latest = next.timestamp > reader->latest ? next.timestamp : reader->latest;
    }
    return SEGMENT_GOES_ON;
}
