// Writing pictures.
#pragma once

#include "image/image.h"

// Those that image_save writes, for path_has_extension.
#define SAVED_EXTENSIONS "jpg jpeg png"

// A PNG if the path's extension says so, and else a JPEG; whole or not at all.
bool image_save(const Image *image, const char *path, Error *error);
