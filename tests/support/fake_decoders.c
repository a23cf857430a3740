#include "support/fake_decoders.h"

#include <string.h>

#include "image/av_picture.h"
#include "image/ffmpeg.h"
#include "image/jpeg.h"
#include "support/test.h"

enum { ENGINES = 3 };

struct VideoDecoder {
    DecodingDevice *fake;
    VideoSegment segment;
    AVCodecContext *codec;
    Complaint complaint;
};

static bool upload(Device *device, Picture *picture, Error *error) {
    DecodingDevice *fake = (DecodingDevice *)device;
    uint8_t *memory = try_alloc(picture_bytes(picture), error);
    if (!memory)
        return false;
    picture_pack(picture, memory);
    *picture = picture_packed_at(picture, memory);
    picture->is_resident = true;
    fake->most_pictures = max_int(fake->most_pictures, ++fake->pictures);
    return true;
}

static void release(Device *device, const Picture *picture) {
    ((DecodingDevice *)device)->pictures--;
    free((void *)picture->planes[0].start);
}

static bool start_jpeg(Device *device, bool *is_hardware, Error *error) {
    (void)device, (void)error;
    return *is_hardware = true;
}

// As a GPU does, it passes over damage.
static bool decode_jpegs(Device *device, const JpegBatch *batch, Error *error) {
    DecodingDevice *fake = (DecodingDevice *)device;
    for (int i = 0; i < batch->count; i++)
        if (batch->sizes[i] == fake->failing_jpeg_bytes)
            return FAIL(error, "the fake refuses a JPEG");
    for (int i = 0; i < batch->count; i++) {
        Image image = {0};
        if (jpeg_decode(batch->files[i], batch->sizes[i], batch->channels, &image, error) ==
            DECODE_FAILED)
            abort();
        *batch->pictures[i] = picture_of(&image);
        fake->jpegs += upload(device, batch->pictures[i], error);
        image_free(&image);
    }
    return true;
}

static bool start_video(Device *device, int *engines, Error *error) {
    (void)device;
    *engines = ENGINES;
    return ffmpeg_load(error);
}

static VideoDecoder *open_video(Device *device) {
    VideoDecoder *decoder = NEW(VideoDecoder);
    decoder->fake = (DecodingDevice *)device;
    return decoder;
}

static void close_video(VideoDecoder *decoder) {
    ffmpeg.avcodec_free_context(&decoder->codec);
    free(decoder);
}

// A new codec knows nothing of earlier segments.
static bool begin_segment(VideoDecoder *decoder, const VideoSegment *segment, Error *error) {
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(
        segment->codec == CODEC_HEVC ? AV_CODEC_ID_HEVC : AV_CODEC_ID_H264);
    ffmpeg.avcodec_free_context(&decoder->codec);
    *decoder =
        (VideoDecoder){decoder->fake, *segment, .codec = ffmpeg.avcodec_alloc_context3(codec)};
    decoder->codec->opaque = &decoder->complaint;
    decoder->fake->segments++;
    return ffmpeg.avcodec_open2(decoder->codec, codec, NULL) >= 0 || FAIL(error, "no decoder");
}

static bool deliver_frames(VideoDecoder *decoder, Error *error) {
    DecodingDevice *fake = decoder->fake;
    AVFrame *frame = ffmpeg.av_frame_alloc();
    bool ok = true;
    while (ok && ffmpeg.avcodec_receive_frame(decoder->codec, frame) >= 0) {
        Picture picture;
        ok = ++fake->frames != fake->failing_frame && !*decoder->complaint.text &&
             picture_of_av_frame(&frame, NULL, &picture, error) &&
             upload(&fake->device, &picture, error) &&
             decoder->segment.deliver(decoder->segment.context, &picture, frame->pts);
    }
    ffmpeg.av_frame_free(&frame);
    return ok;
}

static bool decode_packet(VideoDecoder *decoder, const uint8_t *bytes, size_t size,
                          int64_t timestamp, Error *error) {
    AVPacket *packet = bytes ? ffmpeg.av_packet_alloc() : NULL;
    if (packet && ffmpeg.av_new_packet(packet, (int)size) >= 0) {
        memcpy(packet->data, bytes, size);
        packet->pts = timestamp;
    }
    bool ok = ffmpeg.avcodec_send_packet(decoder->codec, packet) >= 0;
    ffmpeg.av_packet_free(&packet);
    return ok && deliver_frames(decoder, error);
}

DecodingDevice *decoding_device(void) {
    static const Decoders decoders = {upload,       release,       start_jpeg,
                                      decode_jpegs, start_video,   open_video,
                                      close_video,  begin_segment, decode_packet};
    DecodingDevice *fake = scratch(1, sizeof *fake);
    fake->device = *plain_device();
    fake->device.memory_bytes = 1 << 30;
    fake->backend = *fake->device.backend;
    fake->backend.decoders = &decoders;
    fake->device.backend = &fake->backend;
    return fake;
}
