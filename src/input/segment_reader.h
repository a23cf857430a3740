// Cuts an H.264 or HEVC file at its key frames into segments that decode independently, so that a
// GPU's engines can share one video. It takes only what is in perfect order: the CPU's decoder
// judges the rest.
#pragma once

#include <stdatomic.h>

#include "input/video_traits.h"

typedef struct {
    struct AVPacket *packet; // with start codes
    int64_t timestamp;       // its own, or a serial number in a stream that has none
    bool is_shown;           // others only serve as references
} SegmentPacket;

typedef struct {
    SegmentPacket *items;
    int count;
} SegmentPackets;

void segment_packets_free(SegmentPackets *packets);

typedef struct SegmentReader SegmentReader;

// NULL for a file that it does not take. It fills in the traits, and the format in `segment`.
SegmentReader *segment_reader_open(const Input *input, const atomic_bool *cancel,
                                   VideoTraits *traits, VideoSegment *segment);
void segment_reader_close(SegmentReader *reader);

typedef enum { SEGMENT_GOES_ON, SEGMENT_ENDS, SEGMENT_ENDS_VIDEO, SEGMENT_REFUSED } SegmentStatus;

// The next packets of the current segment, in a bounded number of bytes.
SegmentStatus segment_reader_read(SegmentReader *reader, SegmentPackets *packets);
