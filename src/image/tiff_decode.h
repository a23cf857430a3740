// The first page of a TIFF or BigTIFF: in strips or tiles, with any compression that libtiff has.
#pragma once

#include "image/decode.h"

// Upright, in grey or RGB. The caller frees the image, also after a failure.
Decoding tiff_decode(const uint8_t *bytes, size_t size, Image *image, Error *error);
