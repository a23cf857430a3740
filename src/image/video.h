// Reading video through ffmpeg, and the still formats that only ffmpeg reads.
#pragma once

#include "image/image.h"

// For path_has_extension.
#define VIDEO_EXTENSIONS                                                                           \
    "mp4 m4v mov mkv webm avi mpg mpeg ts mts m2ts wmv asf flv ogv 3gp mxf vob dav y4m h264 h265 " \
    "264 265 hevc mjpeg mjpg"

typedef struct Video Video;

// A NULL path is standard input.
Video *video_open(const char *path, Error *error);
void video_close(Video *video);

typedef enum { VIDEO_FRAME, VIDEO_NOT_YET, VIDEO_ENDED, VIDEO_BROKEN } VideoStatus;

// Gives every frame once, upright and in RGB, with its time in seconds. VIDEO_NOT_YET comes only if
// `may_wait` is false. Damage anywhere in the stream gives VIDEO_BROKEN after the last frame.
VideoStatus video_read(Video *video, bool may_wait, Image *image, double *time, Error *error);

// In RGB, as it is stored. `codec` is ffmpeg's name for the format.
bool ffmpeg_decode_still(const uint8_t *bytes, size_t size, const char *codec, Image *image,
                         Error *error);
