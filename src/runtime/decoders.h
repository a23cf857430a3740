// What a back end with its own memory offers to the threads that decode pictures. Every function
// may be called from any thread, blocks only that thread, and returns with its work finished. The
// pictures that they give are resident, and go back through `release`.
#pragma once

#include "image/picture.h"

typedef struct Device Device;
typedef struct VideoDecoder VideoDecoder;

enum { MAX_JPEG_BATCH = 32 };

// Files that jpeg_is_sound accepts.
typedef struct {
    int count;
    int channels; // with 1, the pictures have only their luma
    const uint8_t *files[MAX_JPEG_BATCH];
    size_t sizes[MAX_JPEG_BATCH];
    Picture *pictures[MAX_JPEG_BATCH];
} JpegBatch;

typedef enum { CODEC_H264, CODEC_HEVC } VideoCodec;

// A run of packets that starts with a key frame, and refers to no frame outside itself.
typedef struct {
    VideoCodec codec;
    // The container's, for a stream that does not state its own.
    int matrix;
    bool is_full_range;
    // Takes over each frame, in the order of display. If it is false, decoding fails.
    bool (*deliver)(void *context, const Picture *picture, int64_t timestamp);
    void *context;
} VideoSegment;

typedef struct {
    // Puts a copy on the device in the place of a picture on the host.
    bool (*upload)(Device *device, Picture *picture, Error *error);
    // The device must have finished with it.
    void (*release)(Device *device, const Picture *picture);

    // Loads the library. `is_hardware` says whether the device has engines for JPEG.
    bool (*start_jpeg)(Device *device, bool *is_hardware, Error *error);
    // It decodes all or none.
    bool (*decode_jpegs)(Device *device, const JpegBatch *batch, Error *error);

    // Loads the library, and says how many segments the device decodes at a time.
    bool (*start_video)(Device *device, int *engines, Error *error);
    // A decoder belongs to one thread, and takes one segment after another.
    VideoDecoder *(*open_video)(Device *device);
    void (*close_video)(VideoDecoder *decoder);
    bool (*begin_segment)(VideoDecoder *decoder, const VideoSegment *segment, Error *error);
    // One frame's bytes, with start codes. NULL ends the segment and delivers its last frames. It
    // fails on damage, and on a format that the device lacks or that changes within the segment.
    bool (*decode_packet)(VideoDecoder *decoder, const uint8_t *bytes, size_t size,
                          int64_t timestamp, Error *error);
} Decoders;
