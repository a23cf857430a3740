// Drawing an object's mask and keypoints on an RGB picture.
#pragma once

#include "core/detection.h"
#include "image/draw.h"

// The mask is a tint. Keypoints are dots of about 3 times `scale`, and COCO's 17 are joined by its
// skeleton. NULL draws nothing.
void draw_geometry(Image *image, const Geometry *geometry, int scale, Colour colour);
