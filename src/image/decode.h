// Reading pictures. The content decides the format, not the name. Every picture comes out upright
// by its EXIF orientation, with 8 bits a sample, and without its alpha. Safe from any thread.
#pragma once

#include "image/image.h"

// Those that a search of a folder takes, for path_has_extension.
#define PICTURE_EXTENSIONS "jpg jpeg jpe jfif mpo png bmp gif ppm pgm pnm tif tiff webp"
// Pictures that nn does not read, so that a search can say what it leaves out.
#define UNREAD_PICTURE_EXTENSIONS "heic heif avif jxl jp2 tga exr dng cr2 cr3 nef arw"

// With DECODE_DAMAGED there is a picture, and the error has a warning about it: part of it was
// lost, its samples were stretched, or it has further pages.
typedef enum { DECODE_FAILED, DECODE_DAMAGED, DECODE_CLEAN } Decoding;

// `channels` is 1 or 3. Messages start with the path.
Decoding image_decode(const char *path, int channels, Image *image, Error *error);
// The same, with damage as a warning.
bool image_load(const char *path, int channels, Image *image, Error *error);

// image_decode in two steps, for a caller that looks at the bytes first. Free the bytes.
typedef struct {
    const char *path;
    uint8_t *bytes;
    size_t size;
} PictureFile;

bool picture_file_read(PictureFile *file, const char *path, Error *error);
Decoding image_decode_file(PictureFile file, int channels, Image *image, Error *error);
