// A thread that decodes one video on the CPU, a few frames ahead of the caller. It also keeps a
// live stream going.
#pragma once

#include "input/frame.h"

typedef struct VideoReader VideoReader;

// It gives no frame before `first_number`. The input and the options must outlive it.
VideoReader *video_reader_open(const Input *input, const FrameOptions *options, int first_number);
void video_reader_close(VideoReader *reader);

// False if the next frame is up to a camera, a server or another program.
bool video_reader_is_ready(VideoReader *reader);
// NULL at the end. A failure comes last, as a frame with a problem.
Frame *video_reader_next(VideoReader *reader);
