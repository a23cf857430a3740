// The plain device with decoders as a GPU has them. libavcodec and libjpeg do the work.
#pragma once

#include <stdatomic.h>

#include "runtime/device.h"

typedef struct {
    Device device;
    Backend backend;
    atomic_int pictures, most_pictures; // that it holds, and has held at once
    atomic_int jpegs, segments, frames; // decoded so far
    int failing_frame;                  // decoding this one, counted from 1, fails; 0 for none
    size_t failing_jpeg_bytes;          // a batch fails if it has a file of this size
} DecodingDevice;

// It lasts until the test ends.
DecodingDevice *decoding_device(void);
