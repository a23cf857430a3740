// Inputs as decoded pictures, in order. Threads and the device decode ahead of the caller.
#pragma once

#include "input/frame.h"

typedef struct Frames Frames;

// Starts to decode at once. The inputs must outlive it. It fails if the options ask for a decoder
// that the device lacks.
Frames *frames_open(Inputs *inputs, FrameOptions options, Error *error);
void frames_close(Frames *frames);

// False if the next frame is up to another program, which may be waiting for the answers so far.
bool frames_are_coming(Frames *frames);
// NULL at the end, and once the inputs are interrupted. It warns of a damaged picture.
Frame *frames_next(Frames *frames);
