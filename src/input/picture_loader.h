// Decodes a picture's file into a frame, on the CPU or on the device. Both give the same messages.
#pragma once

#include "input/frame.h"

typedef struct {
    FrameOptions options;
    int least_device_pixels; // of a JPEG that the device decodes; INT_MAX if it decodes none
} PictureLoader;

// `pictures` is about how many there will be. It fails if the options ask for a decoder on the
// device and there is none.
bool picture_loader_init(PictureLoader *loader, const FrameOptions *options, int pictures,
                         Error *error);
// Reads `input.path`. A failure becomes the frame's problem. Safe from any thread.
void load_picture(const PictureLoader *loader, Frame *frame);

// The device's decoders, or an error that says why --decoder gpu cannot be.
const Decoders *decoders_of(const FrameOptions *options, Error *error);
