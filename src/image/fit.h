// Fitting a picture to a network's input, as Darknet does: bilinear, with the corners aligned.
#pragma once

#include "core/box.h"
#include "core/tensor.h"

typedef enum {
    FIT_STRETCH,
    FIT_LETTERBOX,   // the whole picture, on grey
    FIT_CENTRE_CROP, // for classifiers: the shorter side becomes the network's width
} FitMode;

typedef struct {
    size_t offset;                   // of its pixels, in the batch's buffer
    int width, height;               // of the picture
    int fitted_width, fitted_height; // after resizing
    int left, top;                   // where that lies in the network's input
    FitMode mode;
} Placement;

// A batch of 8-bit pictures, each with as many channels as the input.
typedef struct {
    const uint8_t *pixels;
    const Placement *placements;
    int count;
    View input;
} Fitting;

Placement place_picture(int width, int height, Shape input, FitMode mode);
void fit_pictures(const Fitting *fitting);

// The two source rows or columns that one fitted row or column blends.
typedef struct {
    int first, second;
    float share; // of the second
} Blend;

PORTABLE Blend blend_at(int position, int fitted_extent, int extent) {
    Blend blend = {extent - 1, extent - 1, 0};
    position = max_int(position, 0);
    if (position >= fitted_extent - 1)
        return blend;
    float source = (float)position * ((float)(extent - 1) / (float)(fitted_extent - 1));
    blend.first = min_int((int)source, extent - 1);
    blend.second = min_int(blend.first + 1, extent - 1);
    blend.share = source - (float)blend.first;
    return blend;
}

// Writes the values of one pixel of the network's input.
PORTABLE void fit_pixel(const uint8_t *pixels, const Placement *placement, int channels, int y,
                        int x, float *values) {
    y -= placement->top;
    x -= placement->left;
    bool is_margin =
        placement->mode == FIT_LETTERBOX &&
        (y < 0 || x < 0 || y >= placement->fitted_height || x >= placement->fitted_width);
    Blend rows = blend_at(y, placement->fitted_height, placement->height);
    Blend columns = blend_at(x, placement->fitted_width, placement->width);
    const uint8_t *upper =
        pixels + placement->offset + (size_t)rows.first * placement->width * channels;
    const uint8_t *lower =
        pixels + placement->offset + (size_t)rows.second * placement->width * channels;
    for (int c = 0; c < channels; c++) {
        int left = columns.first * channels + c, right = columns.second * channels + c;
        float above = (float)upper[left] + columns.share * (float)(upper[right] - upper[left]);
        float below = (float)lower[left] + columns.share * (float)(lower[right] - lower[left]);
        values[c] = is_margin ? 0.5F : (above + rows.share * (below - above)) * (1 / 255.F);
    }
}

// From fractions of the network's input to fractions of the picture. Darknet does not round the
// margin down here, though it does when it places the picture.
PORTABLE Box box_in_picture(Box box, const Placement *placement, Shape input) {
    float across = (float)input.width / (float)placement->fitted_width;
    float down = (float)input.height / (float)placement->fitted_height;
    Box mapped = {box.x * across - (across - 1) / 2, box.y * down - (down - 1) / 2,
                  box.width * across, box.height * down};
    return mapped;
}
