// One batch of pictures on its way into a program.
#pragma once

#include "image/image.h"
#include "runtime/program.h"

typedef struct {
    Mirror pixels, placements;
    int count;
} Feed;

Feed feed_create(Device *device);
void feed_free(Feed *feed);

// Copies the pictures, which must have the input's channels, and starts their upload.
bool feed_load(Feed *feed, const Image *images, int count, Shape input, FitMode mode,
               const Preprocessing *preprocessing, Error *error);
// Queues their resizing into the program's input.
bool feed_fit(Feed *feed, Program *program, Error *error);
// The same, and then a run.
bool feed_run(Feed *feed, Program *program, Error *error);
