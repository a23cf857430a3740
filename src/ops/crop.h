// [crop]: the centre of the input, or in training a random part, mapped from [0, 1] to [-1, 1].
#pragma once

#include "graph/training.h"
#include "ops/elements.h"

typedef struct {
    int crop_height, crop_width, flip, noadjust;
    int layer_index;
} CropSettings;

// Their settings are the layer's. The last two have the Progress as their second input.
extern const Op crop_op, random_crop_op, random_crop_gradient_op;

typedef struct {
    int top, left;
    bool flipped;
} CropPlace;

PORTABLE float cropped_at(const CropSettings *crop, CropPlace place, const View *input,
                          Element at) {
    at.y += place.top;
    at.x = place.left + (place.flipped ? crop->crop_width - 1 - at.x : at.x);
    return crop->noadjust ? element_value(input, at) : 2 * element_value(input, at) - 1;
}

PORTABLE float cropped_value(const void *settings, const View *inputs, const View *output,
                             Element at) {
    CropPlace centre = {(inputs->height - output->height) / 2, (inputs->width - output->width) / 2,
                        false};
    return cropped_at((const CropSettings *)settings, centre, inputs, at);
}

PORTABLE CropPlace random_crop_place(const CropSettings *crop, const View *progress,
                                     const View *whole, int picture) {
    Random random = layer_random(progress_in(progress), crop->layer_index, picture);
    CropPlace place;
    place.top = random_below(&random, whole->height - crop->crop_height + 1);
    place.left = random_below(&random, whole->width - crop->crop_width + 1);
    place.flipped = crop->flip && random_below(&random, 2);
    return place;
}

PORTABLE float randomly_cropped_value(const void *settings, const View *inputs, const View *output,
                                      Element at) {
    (void)output;
    const CropSettings *crop = (const CropSettings *)settings;
    return cropped_at(crop, random_crop_place(crop, &inputs[1], inputs, at.picture), inputs, at);
}

PORTABLE float random_crop_gradient(const void *settings, const View *inputs, const View *output,
                                    Element at) {
    const CropSettings *crop = (const CropSettings *)settings;
    CropPlace place = random_crop_place(crop, &inputs[1], output, at.picture);
    at.y -= place.top;
    at.x = place.flipped ? place.left + crop->crop_width - 1 - at.x : at.x - place.left;
    if (at.y < 0 || at.y >= crop->crop_height || at.x < 0 || at.x >= crop->crop_width)
        return 0;
    return element_value(inputs, at) * (crop->noadjust ? 1.F : 2.F);
}
