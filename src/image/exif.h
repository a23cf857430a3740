// The orientation that cameras record instead of turning the pixels.
#pragma once

#include "image/image.h"

// From the bytes of a JPEG, PNG or WebP file: 1 to 8, and 1 where it says nothing.
int exif_orientation(const uint8_t *bytes, size_t size);
bool turn_upright(Image *image, int orientation, Error *error);
