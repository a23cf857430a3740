// [crop]: the centre of the input, mapped from [0, 1] to [-1, 1].
#pragma once

#include "ops/elements.h"

typedef struct {
    int crop_height, crop_width, flip, noadjust;
} CropSettings;

extern const Op crop_op; // its settings are the layer's

PORTABLE float cropped_value(const void *settings, const View *inputs, const View *output,
                             Element at) {
    at.y += (inputs->height - output->height) / 2;
    at.x += (inputs->width - output->width) / 2;
    float value = element_value(inputs, at);
    return ((const CropSettings *)settings)->noadjust ? value : 2 * value - 1;
}
