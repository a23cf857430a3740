// What a container says about all the frames of its video: their times, shape and orientation.
#pragma once

#include "input/frame.h"

struct AVFormatContext;
struct AVStream;

typedef struct {
    double tick, period; // in seconds
    int64_t origin;      // the timestamp of time 0
    bool has_timestamps;
    bool may_jump; // as a broadcast's or a camera's clock does
    double pixel_aspect;
    int orientation; // as EXIF numbers it

    bool has_begun;
    double previous, offset; // the last frame's time, and the sum of the jumps removed
} VideoTraits;

VideoTraits video_traits_of(struct AVFormatContext *format, struct AVStream *stream);
// The time of the next frame. Call it for every frame, in order.
double video_next_time(VideoTraits *traits, int64_t timestamp);
// Gives a frame that has its picture the rest. `display_matrix` is the frame's own, or NULL.
void video_complete_frame(const VideoTraits *traits, const int32_t *display_matrix, Frame *frame);
