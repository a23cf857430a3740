#include "image/fit.h"

#include <limits.h>

const Preprocessing darknet_preprocessing = {
    .crop_fraction = 1, .pad_value = 127.5F, .scale = {1 / 255.F, 1 / 255.F, 1 / 255.F, 1 / 255.F}};

static int whole_side(double side) {
    return side < 1 ? 1 : side > INT_MAX ? INT_MAX : (int)side;
}

static int scaled_side(int side, int numerator, int denominator) {
    int64_t scaled = (int64_t)side * numerator / denominator;
    return whole_side((double)scaled);
}

// Darknet does not round the margin down here, though it does when it places the picture.
static AxisMap centred_map(int input_extent, int fitted_extent) {
    float scale = (float)input_extent / (float)fitted_extent;
    return (AxisMap){scale, (scale - 1) / 2};
}

static void centre(Placement *placement, Shape input) {
    placement->left = (input.width - placement->fitted_width) / 2;
    placement->top = (input.height - placement->fitted_height) / 2;
    placement->across = centred_map(input.width, placement->fitted_width);
    placement->down = centred_map(input.height, placement->fitted_height);
}

static void letterbox_as_darknet(Placement *placement, Shape input) {
    int width = placement->width, height = placement->height;
    if ((float)input.width / (float)width < (float)input.height / (float)height)
        placement->fitted_height = scaled_side(height, input.width, width);
    else
        placement->fitted_width = scaled_side(width, input.height, height);
    centre(placement, input);
}

// In doubles and with ties to even, as the Python of these families computes.
static void letterbox_by_scale(Placement *placement, Shape input) {
    double scale =
        fmin((double)input.width / placement->width, (double)input.height / placement->height);
    double width = placement->width * scale, height = placement->height * scale;
    bool is_centred = placement->preprocessing.letterbox_style == LETTERBOX_ULTRALYTICS;
    placement->fitted_width = whole_side(is_centred ? nearbyint(width) : width);
    placement->fitted_height = whole_side(is_centred ? nearbyint(height) : height);
    if (is_centred)
        centre(placement, input);
    placement->across = (AxisMap){(float)(input.width / width), (float)(placement->left / width)};
    placement->down = (AxisMap){(float)(input.height / height), (float)(placement->top / height)};
}

static void crop_centre(Placement *placement, Shape input) {
    int shorter = min_int(placement->width, placement->height);
    int side = whole_side((float)input.width / placement->preprocessing.crop_fraction);
    placement->fitted_width = scaled_side(placement->width, side, shorter);
    placement->fitted_height = scaled_side(placement->height, side, shorter);
    centre(placement, input);
    if (placement->preprocessing.interpolation == INTERPOLATION_PILLOW) { // as torchvision rounds
        placement->left = (int)nearbyint((input.width - placement->fitted_width) / 2.0);
        placement->top = (int)nearbyint((input.height - placement->fitted_height) / 2.0);
    }
}

Placement place_picture_as(int width, int height, Shape input, FitMode mode,
                           const Preprocessing *preprocessing) {
    Placement placement = {.width = width,
                           .height = height,
                           .fitted_width = input.width,
                           .fitted_height = input.height,
                           .mode = mode,
                           .preprocessing = *preprocessing};
    if (mode == FIT_STRETCH)
        centre(&placement, input);
    else if (mode == FIT_CENTRE_CROP)
        crop_centre(&placement, input);
    else if (preprocessing->letterbox_style == LETTERBOX_DARKNET)
        letterbox_as_darknet(&placement, input);
    else
        letterbox_by_scale(&placement, input);
    placement.step_x = (double)width / placement.fitted_width;
    placement.step_y = (double)height / placement.fitted_height;
    return placement;
}

Placement place_picture(int width, int height, Shape input, FitMode mode) {
    return place_picture_as(width, height, input, mode, &darknet_preprocessing);
}

void fit_pictures(const Fitting *fitting) {
    const View *input = &fitting->input;
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < fitting->count; picture++)
        for (int y = 0; y < input->height; y++)
            for (int x = 0; x < input->width; x++)
                fit_pixel(&fitting->placements[picture], input->channels, y, x,
                          view_at(input, picture, y, x));
}
