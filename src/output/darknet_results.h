// What Darknet's `detector test` and `detector demo` print and write of a picture's objects.
#pragma once

#include <stdio.h>

#include "core/names.h"
#include "ops/nms.h"

// A picture's objects, by falling confidence.
typedef struct {
    const char *path; // NULL for a frame of a video
    int width, height;
    const Detection *objects;
    int count;
    const Names *names;
} PictureObjects;

// A line for each class of each box, from left to right. `extended` adds the box.
void darknet_print_objects(FILE *stream, const PictureObjects *found, bool extended);
// The same for a video: a line for each box.
void darknet_print_frame(FILE *stream, const PictureObjects *found, bool extended);
// A label file, with each box's best class.
void darknet_print_labels(FILE *stream, const PictureObjects *found);
// One item of the array that -out writes.
void darknet_print_json(FILE *stream, const PictureObjects *found, long frame_id);
