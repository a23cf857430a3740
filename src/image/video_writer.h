// Writing video through ffmpeg. Every frame keeps its own time.
#pragma once

#include "image/image.h"

// Those that can give each frame a time, for path_has_extension.
#define SAVED_VIDEO_EXTENSIONS "mp4 mov mkv webm"

typedef struct VideoWriter VideoWriter;

// The path's extension decides the format. The file grows in place, so that it holds the frames so
// far if nn is stopped.
VideoWriter *video_writer_open(const char *path, Error *error);
// The picture is RGB. If ffmpeg has stopped, video_writer_close says why.
void video_writer_add(VideoWriter *writer, const Image *image, double time);
bool video_writer_close(VideoWriter *writer, Error *error);
