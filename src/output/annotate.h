// Objects on their picture.
#pragma once

#include "core/names.h"
#include "core/tracks.h"
#include "image/image.h"
#include "ops/nms.h"

// The box in whole pixels: within the picture, and at least one.
Area box_area(Box box, const Image *image);

// Draws on an RGB picture a box for each object, with its name and confidence.
void annotate(Image *image, const Detection *objects, int count, const Names *names);
// The same, with each track's number and a colour of its own, and the lines with their counts.
void annotate_tracked(Image *image, const Detection *objects, int count, const Names *names,
                      const FrameTracks *tracks);
