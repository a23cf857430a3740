// Gathers JPEGs from many threads into batches for a device. Its engines share out a batch, and
// single pictures would use only one of them.
#pragma once

#include <sys/queue.h>

#include "image/decode.h"
#include "runtime/device.h"

typedef struct QueuedJpeg {
    PictureFile file;
    Picture picture;
    bool is_finished, is_decoded;
    STAILQ_ENTRY(QueuedJpeg) link;
} QueuedJpeg;

typedef struct JpegBatcher JpegBatcher;

// With `needs_engines` it does not start on a device that has none for JPEG.
JpegBatcher *jpeg_batcher_create(Device *device, int channels, bool needs_engines);
// Every JPEG must have been awaited.
void jpeg_batcher_free(JpegBatcher *batcher);

// Starting takes most of a second. The first returns at once, and the second says how it went. The
// start ends with a batch of copies of the sample, since nvJPEG sets up much in its first.
void jpeg_batcher_start(JpegBatcher *batcher, PictureFile sample);
bool jpeg_batcher_await_start(JpegBatcher *batcher, Error *error);

// A thread that may add a JPEG says so first, and then adds it or NULL. A batch is not sent short
// while more may come.
void jpeg_batcher_announce(JpegBatcher *batcher);
void jpeg_batcher_add(JpegBatcher *batcher, QueuedJpeg *jpeg);
// Whether the device has decoded it into its `picture`.
bool jpeg_batcher_await(JpegBatcher *batcher, QueuedJpeg *jpeg);
