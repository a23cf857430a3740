#include "input/segment_decoder.h"

#include "base/alloc.h"
#include "image/ffmpeg.h"

enum { MAX_PENDING = 64 }; // the codecs hold back 16 frames at most, and the decoder a few more

typedef struct {
    int64_t timestamp;
    bool is_shown;
} Pending;

struct SegmentDecoder {
    Device *device;
    const Decoders *decoders;
    VideoDecoder *decoder;
    VideoSegment segment;
    bool is_timed;
    Pending pending[MAX_PENDING]; // packets whose frames have not come
    int pending_count;
    Error error; // not reported: the CPU takes over
};

SegmentDecoder *segment_decoder_create(Device *device) {
    SegmentDecoder *decoder = NEW(SegmentDecoder);
    decoder->device = device;
    decoder->decoders = device->backend->decoders;
    decoder->decoder = decoder->decoders->open_video(device);
    return decoder;
}

void segment_decoder_free(SegmentDecoder *decoder) {
    decoder->decoders->close_video(decoder->decoder);
    free(decoder);
}

// Serial numbers are in the order of decoding, which says nothing of the order of display.
static int find_pending(const SegmentDecoder *decoder, int64_t timestamp) {
    int found = -1;
    for (int i = 0; i < decoder->pending_count; i++) {
        if (decoder->is_timed && decoder->pending[i].timestamp < timestamp)
            return -1;
        if (decoder->pending[i].timestamp == timestamp)
            found = i;
    }
    return found;
}

static bool check_frame(void *context, const Picture *picture, int64_t timestamp) {
    SegmentDecoder *decoder = context;
    int index = find_pending(decoder, timestamp);
    bool is_shown = index >= 0 && decoder->pending[index].is_shown;
    if (index >= 0)
        decoder->pending[index] = decoder->pending[--decoder->pending_count];
    if (is_shown)
        return decoder->segment.deliver(decoder->segment.context, picture, timestamp);
    decoder->decoders->release(decoder->device, picture);
    return index >= 0;
}

bool segment_decoder_begin(SegmentDecoder *decoder, const VideoSegment *segment, bool is_timed) {
    decoder->segment = *segment;
    decoder->is_timed = is_timed;
    decoder->pending_count = 0;
    VideoSegment checked = *segment;
    checked.deliver = check_frame;
    checked.context = decoder;
    return decoder->decoders->begin_segment(decoder->decoder, &checked, &decoder->error);
}

bool segment_decoder_add(SegmentDecoder *decoder, const SegmentPackets *packets) {
    for (const SegmentPacket *at = packets->items; at < packets->items + packets->count; at++) {
        if (decoder->pending_count == MAX_PENDING)
            return false;
        decoder->pending[decoder->pending_count++] = (Pending){at->timestamp, at->is_shown};
        if (!decoder->decoders->decode_packet(decoder->decoder, at->packet->data,
                                              (size_t)at->packet->size, at->timestamp,
                                              &decoder->error))
            return false;
    }
    return true;
}

bool segment_decoder_end(SegmentDecoder *decoder) {
    return decoder->decoders->decode_packet(decoder->decoder, NULL, 0, 0, &decoder->error) &&
           decoder->pending_count == 0;
}
