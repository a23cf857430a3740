// Inputs as decoded pictures, in order. Threads decode ahead of the caller.
#pragma once

#include "image/image.h"
#include "input/inputs.h"

enum { NOT_VIDEO = -1 };

// A picture, a frame of a video, or the news that an input failed.
typedef struct {
    Input input; // a video frame's stem ends with its number; with a problem there is no picture
    int number;  // within its video, from 0, or NOT_VIDEO
    double time; // in seconds
    Image image;
    Image colour; // see frame_colour
    char *damage; // for a warning, or NULL
} Frame;

void frame_free(Frame *frame);
// Gives it a problem, unless it has one.
void frame_fail(Frame *frame, const Error *error);
// The picture in RGB. With a grey network it needs `keeps_colour`.
Image *frame_colour(Frame *frame);

typedef struct {
    int channels, threads;
    bool keeps_colour;
} FrameOptions;

typedef struct Frames Frames;

// Starts to decode at once. The inputs must outlive it.
Frames *frames_open(Inputs *inputs, FrameOptions options);
void frames_close(Frames *frames);

// False if the next frame is up to another program, which may be waiting for the answers so far.
bool frames_are_coming(Frames *frames);
// NULL at the end. It warns of a damaged picture.
Frame *frames_next(Frames *frames);
