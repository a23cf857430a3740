// A build without NVDEC's headers.
#include "decode/decode.h"

bool nvdec_start(Device *device, int *engines, Error *error) {
    (void)device;
    *engines = 0;
    return FAIL(error, "this nn was built without NVDEC; install libffmpeg-nvenc-dev and run make");
}

VideoDecoder *nvdec_open(Device *device) {
    (void)device;
    return NULL;
}

void nvdec_close(VideoDecoder *decoder) {
    (void)decoder;
}

bool nvdec_begin_segment(VideoDecoder *decoder, const VideoSegment *segment, Error *error) {
    (void)decoder, (void)segment;
    return nvdec_start(NULL, &(int){0}, error);
}

bool nvdec_decode_packet(VideoDecoder *decoder, const uint8_t *bytes, size_t size,
                         int64_t timestamp, Error *error) {
    (void)bytes, (void)size, (void)timestamp;
    return nvdec_begin_segment(decoder, NULL, error);
}
