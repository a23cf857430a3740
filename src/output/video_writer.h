// Writing video with FFmpeg's libraries. Every frame keeps its own time.
#pragma once

#include "input/frame.h"

// Those that can give each frame a time, for path_has_extension.
#define SAVED_VIDEO_EXTENSIONS "mp4 mov mkv webm"

typedef struct VideoWriter VideoWriter;

// The path's extension decides the format and the codec.
VideoWriter *video_writer_open(const char *path, Error *error);
// Writes an RGB picture with the frame's time. The first frame gives the video its size and shape,
// to which later ones are scaled. After a failure it does nothing, and video_writer_close says why.
void video_writer_add(VideoWriter *writer, const Image *image, const Frame *frame);
bool video_writer_close(VideoWriter *writer, Error *error);
