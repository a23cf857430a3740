// The packets of the first video stream of a file, a pipe, a URL or a camera.
#pragma once

#include "image/ffmpeg.h"
#include "input/byte_source.h"
#include "input/video_traits.h"

typedef struct {
    AVFormatContext *format;
    AVStream *stream;
    VideoTraits traits;
    Complaint complaint; // damage to the container, or a connection that was lost
    bool has_length;     // unlike a camera's stream
    // A stream that was joined in the middle starts at its first key frame.
    int skipped_packets, key_packets;

    ByteSource bytes;
    const atomic_bool *cancel;
    double deadline; // for a server or a camera to answer; 0 if there is none
    bool may_be_joined;
    int64_t first_timestamp;
} Demuxer;

// Setting `cancel` ends any wait. Messages do not name the input, and hold no part of a URL.
Demuxer *demuxer_open(const Input *input, const atomic_bool *cancel, Error *error);
void demuxer_close(Demuxer *demuxer);

// False at the end.
bool demuxer_read(Demuxer *demuxer, AVPacket *packet);
