// fit_pixel for a whole row, with the channels of a colour pixel in one small vector.
#include "cpu/vector/kernels.h"

typedef float Colour __attribute__((vector_size(16)));
typedef int32_t WholeColour __attribute__((vector_size(16)));

// It reads a fourth byte too.
INLINE WholeColour load_colour(const uint8_t *row, int column) {
    const uint8_t *pixel = row + (size_t)3 * column;
#ifdef __SSE4_1__
    return (WholeColour)_mm_cvtepu8_epi32(_mm_loadu_si32(pixel));
#else
    return (WholeColour){pixel[0], pixel[1], pixel[2], pixel[3]};
#endif
}

INLINE Colour blend_along(const uint8_t *row, Blend columns) {
    Colour left = __builtin_convertvector(load_colour(row, columns.first), Colour);
    Colour right = __builtin_convertvector(load_colour(row, columns.second), Colour);
    return left + columns.share * (right - left);
}

INLINE WholeColour fixed_blend_along(const uint8_t *row, Blend columns) {
    return FIXED_BLEND_ALONG(load_colour(row, columns.first), load_colour(row, columns.second),
                             fixed_share(columns));
}

INLINE Colour blend(const uint8_t *upper, const uint8_t *lower, Blend rows, Blend columns,
                    bool is_opencv) {
    if (is_opencv) {
        WholeColour above = fixed_blend_along(upper, columns);
        WholeColour below = fixed_blend_along(lower, columns);
        return __builtin_convertvector(FIXED_BLEND_DOWN(above, below, fixed_share(rows)), Colour);
    }
    Colour above = blend_along(upper, columns), below = blend_along(lower, columns);
    return above + rows.share * (below - above);
}

INLINE void fit_row_with(const Fitting *fitting, int picture, int y, bool is_opencv) {
    const View input = fitting->input;
    const Placement placement = fitting->placements[picture];
    int row = y - placement.top;
    Blend rows = is_opencv ? half_pixel_blend_at(row, placement.step_y, placement.height)
                           : blend_at(row, placement.fitted_height, placement.height);
    size_t row_bytes = (size_t)placement.width * input.channels;
    const uint8_t *upper = fitting->pixels + placement.offset + rows.first * row_bytes;
    const uint8_t *lower = fitting->pixels + placement.offset + rows.second * row_bytes;
    bool has_colours = input.channels == 3 && row >= 0 && row < placement.fitted_height &&
                       placement.preprocessing.interpolation != INTERPOLATION_PILLOW;
    Colour scale, shift;
    memcpy(&scale, placement.preprocessing.scale, sizeof scale);
    memcpy(&shift, placement.preprocessing.shift, sizeof shift);
    for (int x = 0; x < input.width; x++) {
        float *out = view_at(&input, picture, y, x);
        int column = x - placement.left;
        Blend columns = is_opencv ? half_pixel_blend_at(column, placement.step_x, placement.width)
                                  : blend_at(column, placement.fitted_width, placement.width);
        if (!has_colours || column < 0 || column >= placement.fitted_width ||
            columns.second == placement.width - 1) {
            fit_pixel(fitting->pixels, &placement, input.channels, y, x, out);
            continue;
        }
        Colour colour = blend(upper, lower, rows, columns, is_opencv);
        if (placement.preprocessing.is_bgr)
            colour = (Colour){colour[2], colour[1], colour[0], 0};
        colour = colour * scale + shift;
        memcpy(out, &colour, 3 * sizeof(float));
    }
}

void fit_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Fitting *fitting = context;
    int picture = item / fitting->input.height, y = item % fitting->input.height;
    if (fitting->placements[picture].preprocessing.interpolation == INTERPOLATION_OPENCV)
        fit_row_with(fitting, picture, y, true);
    else
        fit_row_with(fitting, picture, y, false);
}
