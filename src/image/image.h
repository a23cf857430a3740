// A decoded picture, upright.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Rows are packed, and a pixel is grey or red, green and blue.
typedef struct {
    uint8_t *pixels;
    int width, height, channels;
} Image;

static inline size_t image_bytes(const Image *image) {
    return (size_t)image->width * image->height * image->channels;
}
