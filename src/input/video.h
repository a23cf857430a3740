// A video, decoded frame by frame on the CPU.
#pragma once

#include <stdatomic.h>

#include "input/frame.h"

typedef struct Video Video;

// Of the options it takes `threads` and `is_live`. Setting `cancel` ends any wait. Messages do not
// name the input.
Video *video_open(const Input *input, const FrameOptions *options, const atomic_bool *cancel,
                  Error *error);
void video_close(Video *video);
// As a file has, and a camera's stream has not.
bool video_has_length(const Video *video);
// Without them, as in Motion JPEG, times only count the frames.
bool video_has_timestamps(const Video *video);

typedef enum { VIDEO_FRAME, VIDEO_ENDED, VIDEO_BROKEN } VideoStatus;

// Decodes the next frame. Damage anywhere in the stream gives VIDEO_BROKEN after the last one.
VideoStatus video_advance(Video *video, Error *error);
// Gives the frame that was just decoded to `frame`: its upright picture, time and shape.
bool video_take(Video *video, Frame *frame, Error *error);
