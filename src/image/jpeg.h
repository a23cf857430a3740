// JPEG, through libjpeg-turbo.
#pragma once

#include <stdio.h>

#include "image/decode.h"

// The caller frees the image, also after a failure.
Decoding jpeg_decode(const uint8_t *bytes, size_t size, int channels, Image *image, Error *error);

// A GPU's decoder gives what jpeg_decode would only for a JPEG that passes both of these.

// From the header: the pixels of one baseline scan of YCbCr or grey, or 0 for any other file.
size_t jpeg_baseline_pixels(const uint8_t *bytes, size_t size);
// Whether it is such a file, and jpeg_decode would find no damage in it.
bool jpeg_is_sound(const uint8_t *bytes, size_t size);

bool jpeg_encode(const Image *image, const char *comment, FILE *stream, Error *error);
