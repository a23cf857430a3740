// Reading pictures. The content decides the format, not the name. Every picture comes out upright
// by its EXIF orientation, with 8 bits a sample, and without its alpha. Safe from any thread.
#pragma once

#include "image/image.h"

// Those that a search of a folder takes, for path_has_extension.
#define PICTURE_EXTENSIONS "jpg jpeg jpe jfif png bmp gif ppm pgm pnm tif tiff webp"
// Pictures that nn does not read, so that a search can say what it leaves out.
#define UNREAD_PICTURE_EXTENSIONS "heic heif avif jxl jp2 tga exr dng cr2 cr3 nef arw"

// With DECODE_DAMAGED there is a picture, and the error says what is wrong with it.
typedef enum { DECODE_FAILED, DECODE_DAMAGED, DECODE_CLEAN } Decoding;

// `channels` is 1 or 3. Messages start with the path.
Decoding image_decode(const char *path, int channels, Image *image, Error *error);
// The same, with damage as a warning.
bool image_load(const char *path, int channels, Image *image, Error *error);
