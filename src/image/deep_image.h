// Pictures with more than 8 bits a sample, and how they become bytes.
#pragma once

#include "image/decode.h"

typedef struct {
    float *samples; // laid out as an Image's pixels
    int width, height, channels;
    float black, white; // as the file states or its type implies; black may be the larger
} DeepImage;

// Allocates the samples for the size that is set. Release them with free.
bool deep_image_allocate(DeepImage *deep, Error *error);

// Scales black to 0 and white to 255. Samples that use little of that range, as a thermal or
// scientific camera's do, or that lie far outside it, are stretched from the least to the greatest
// instead, and the result is DECODE_DAMAGED with a message that says so.
Decoding deep_image_narrow(const DeepImage *deep, Image *image, Error *error);
