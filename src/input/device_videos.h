// Video files decoded on a device. A thread for each of its engines takes the next segment, of the
// same video or of a later one, and the frames come out in order.
#pragma once

#include "input/frame.h"

typedef struct DeviceVideos DeviceVideos;

// `budget_bytes` bounds the frames that wait on the device for their turn. NULL if no thread
// starts.
DeviceVideos *device_videos_create(Device *device, int engines, size_t budget_bytes);
void device_videos_free(DeviceVideos *videos);

// Queues a video file.
void device_videos_add(DeviceVideos *videos, const Input *input);

typedef enum {
    DEVICE_FRAME,
    DEVICE_VIDEO_ENDED,
    DEVICE_GAVE_UP, // the rest, if there is any, is for the CPU to decode or to find fault with
} DeviceVideoStatus;

// The next frame of the oldest video. After any other status, the next video is the oldest.
DeviceVideoStatus device_videos_next(DeviceVideos *videos, Frame **frame);
