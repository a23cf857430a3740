// WebP, through libwebp, which is loaded on first use.
#pragma once

#include "image/image.h"

// In RGB, as it is stored. The caller frees the image, also after a failure.
bool webp_decode(const uint8_t *bytes, size_t size, Image *image, Error *error);
