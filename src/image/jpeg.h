// JPEG, through libjpeg-turbo.
#pragma once

#include <stdio.h>

#include "image/decode.h"

// The caller frees the image, also after a failure.
Decoding jpeg_decode(const uint8_t *bytes, size_t size, int channels, Image *image, Error *error);
bool jpeg_encode(const Image *image, const char *comment, FILE *stream, Error *error);
