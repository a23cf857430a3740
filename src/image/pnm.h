// Binary PGM and PPM. stb_image misreads those with more or fewer than 256 levels.
#pragma once

#include "image/decode.h"

// The bytes start with "P5" or "P6", and a NUL follows them. The picture has the file's channels.
Decoding pnm_decode(const uint8_t *bytes, size_t size, Image *image, Error *error);
