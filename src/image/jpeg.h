// JPEG, through libjpeg-turbo.
#pragma once

#include <stdio.h>

#include "image/decode.h"

// The caller frees the image, also after a failure.
Decoding jpeg_decode(const uint8_t *bytes, size_t size, int channels, Image *image, Error *error);
// Whether a GPU's decoder gives what jpeg_decode would, and there is nothing to warn of: one
// baseline scan of YCbCr or grey, undamaged, and with at least so many pixels.
bool jpeg_is_ordinary(const uint8_t *bytes, size_t size, int least_pixels);
bool jpeg_encode(const Image *image, const char *comment, FILE *stream, Error *error);
