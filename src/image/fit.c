#include "image/fit.h"

#include <limits.h>

static int scaled_side(int side, int numerator, int denominator) {
    int64_t scaled = (int64_t)side * numerator / denominator;
    return scaled < 1 ? 1 : scaled > INT_MAX ? INT_MAX : (int)scaled;
}

Placement place_picture(int width, int height, Shape input, FitMode mode) {
    int fitted_width = input.width, fitted_height = input.height;
    if (mode == FIT_LETTERBOX) {
        if ((float)input.width / (float)width < (float)input.height / (float)height)
            fitted_height = scaled_side(height, input.width, width);
        else
            fitted_width = scaled_side(width, input.height, height);
    } else if (mode == FIT_CENTRE_CROP) {
        fitted_width = scaled_side(width, input.width, min_int(width, height));
        fitted_height = scaled_side(height, input.width, min_int(width, height));
    }
    return (Placement){.width = width,
                       .height = height,
                       .fitted_width = fitted_width,
                       .fitted_height = fitted_height,
                       .left = (input.width - fitted_width) / 2,
                       .top = (input.height - fitted_height) / 2,
                       .mode = mode};
}

void fit_pictures(const Fitting *fitting) {
    const View *input = &fitting->input;
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < fitting->count; picture++)
        for (int y = 0; y < input->height; y++)
            for (int x = 0; x < input->width; x++)
                fit_pixel(fitting->pixels, &fitting->placements[picture], input->channels, y, x,
                          view_at(input, picture, y, x));
}
