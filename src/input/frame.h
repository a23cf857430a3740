// A picture, a frame of a video, or the news that an input failed.
#pragma once

#include "input/inputs.h"
#include "runtime/device.h"

enum { NOT_VIDEO = -1 };

typedef struct {
    Input input; // a video frame's stem ends with its number; with a problem there is no picture
    int number;  // within its video, from 0, or NOT_VIDEO
    double time, period; // in seconds; the period is the video's usual time between frames
    double pixel_aspect; // a video frame's: the width of a pixel over its height
    Picture picture;     // for the network
    Image image;         // it has the picture's size, but need not have pixels
    Image colour;        // see frame_colour
    char *damage;        // for a warning, or NULL

    // What holds the picture's samples, if `image` does not.
    Device *device;
    struct AVFrame *decoded;
} Frame;

typedef enum { DECODER_AUTO, DECODER_CPU, DECODER_GPU } DecoderChoice;

typedef struct {
    int channels, threads;
    bool keeps_colour;
    Device *device; // that runs the network; NULL, as for several, leaves pictures on the host
    DecoderChoice decoder;
    int every;    // of a video's frames, it gives 0, every, 2 * every...; 0 counts as 1
    bool is_live; // a frame that is not taken in time is dropped, and a lost stream is reopened
} FrameOptions;

void frame_free(Frame *frame);
// Gives it a problem, unless it has one.
void frame_fail(Frame *frame, const Error *error);
// The picture in RGB. It needs `keeps_colour`.
Image *frame_colour(Frame *frame);
// For when the network has finished with `picture`. The images stay.
void frame_release_picture(Frame *frame);
// On the host and on the device.
size_t frame_bytes(const Frame *frame);

// Frame `number` of a video, still without its picture.
Frame *video_frame_create(const Input *video, int number);
// For a picture that the CPU has decoded: keeps its colours if the options say so, and moves the
// picture to their device.
bool frame_prepare(Frame *frame, const FrameOptions *options, Error *error);
