// JPEG, through libjpeg-turbo.
#pragma once

#include <stdio.h>

#include "image/decode.h"
#include "image/picture.h"

// The caller frees the image, also after a failure.
Decoding jpeg_decode(const uint8_t *bytes, size_t size, int channels, Image *image, Error *error);

// A GPU's decoder gives what jpeg_decode would only for a JPEG that passes both of these.

// From the header: the pixels of one baseline scan of YCbCr or grey, or 0 for any other file.
size_t jpeg_baseline_pixels(const uint8_t *bytes, size_t size);
// Whether it is such a file, and jpeg_decode would find no damage in it.
bool jpeg_is_sound(const uint8_t *bytes, size_t size);

// As a GPU's decoder gives it: in YUV, not turned, and at less cost than RGB. It is false unless
// the file is sound and in colour. Either way the caller frees `*memory`.
bool jpeg_decode_planes(const uint8_t *bytes, size_t size, Picture *picture, uint8_t **memory);

bool jpeg_encode(const Image *image, const char *comment, FILE *stream, Error *error);
