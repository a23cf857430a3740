// Decodes pictures' files into frames, on the CPU or on the device. Both give the same messages.
#pragma once

#include "input/frame.h"
#include "input/jpeg_batcher.h"

typedef struct {
    FrameOptions options;
    int pictures;
    JpegBatcher *batcher; // NULL if the CPU decodes them all
} PictureLoader;

// `pictures` is how many there will be, as far as that is known. It fails if the options ask for a
// decoder on the device and there is none. Free it either way.
bool picture_loader_init(PictureLoader *loader, const FrameOptions *options, int pictures,
                         Error *error);
void picture_loader_free(PictureLoader *loader);
// How many pictures should be on their way at a time.
int picture_loader_depth(const PictureLoader *loader);

// The caller sets `frame.input`, `loader` and `position`, and zeros the rest.
typedef struct {
    Frame frame;
    const PictureLoader *loader;
    long position; // among the job's pictures
    QueuedJpeg jpeg;
    bool is_queued;
} PictureLoad;

// For any thread. It gives the bytes that the picture holds, or will hold.
size_t picture_load_begin(PictureLoad *load);
// For the one thread that takes the frames; harmless if it has not begun. A failure has become the
// frame's problem.
void picture_load_finish(PictureLoad *load);

// The device's decoders, or an error that says why --decoder gpu cannot be.
const Decoders *decoders_of(const FrameOptions *options, Error *error);
