// A device's video decoder, with a check that each packet gives one frame, in the order of their
// timestamps. Whatever passes has the frames and times that the CPU's decoder would give.
#pragma once

#include "input/segment_reader.h"

typedef struct SegmentDecoder SegmentDecoder;

SegmentDecoder *segment_decoder_create(Device *device);
void segment_decoder_free(SegmentDecoder *decoder);

// The segment's `deliver` gets the frames that are shown. After a failure only a new segment may
// follow. Without `is_timed` the frames are only counted.
bool segment_decoder_begin(SegmentDecoder *decoder, const VideoSegment *segment, bool is_timed);
bool segment_decoder_add(SegmentDecoder *decoder, const SegmentPackets *packets);
bool segment_decoder_end(SegmentDecoder *decoder);
