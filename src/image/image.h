// A decoded picture, upright.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { MAX_PICTURE_PIXELS = 1 << 28 };

// Rows are packed, and a pixel is grey or red, green and blue.
typedef struct {
    uint8_t *pixels;
    int width, height, channels;
} Image;

static inline size_t image_bytes(const Image *image) {
    return (size_t)image->width * image->height * image->channels;
}

static inline uint8_t *image_at(const Image *image, int x, int y) {
    return image->pixels + ((size_t)y * image->width + x) * image->channels;
}

// A part of a picture, in pixels.
typedef struct {
    int left, top, width, height;
} Area;

bool check_picture_size(int width, int height, Error *error);
// Its pixels are uninitialised.
bool image_create(Image *image, int width, int height, int channels, Error *error);
void image_free(Image *image);

// The area must lie within the picture.
bool image_crop(const Image *image, Area area, Image *part, Error *error);
// A copy with 1 or 3 channels.
bool image_convert(const Image *image, int channels, Image *converted, Error *error);
