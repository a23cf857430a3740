// One batch of pictures on its way into a program.
#pragma once

#include "runtime/program.h"

typedef struct {
    Mirror pixels, placements;
    int count;
    bool has_pixels; // not all the pictures are resident
} Feed;

Feed feed_create(Device *device);
void feed_free(Feed *feed);

// Copies the pictures that are not resident, and starts their upload.
bool feed_load(Feed *feed, const Picture *pictures, int count, Shape input, FitMode mode,
               const Preprocessing *preprocessing, Error *error);
// Queues their resizing into the program's input.
bool feed_fit(Feed *feed, Program *program, Error *error);
// The same, and then a run.
bool feed_run(Feed *feed, Program *program, Error *error);
