// fit_pixel for a whole row, with the channels of a colour pixel in one small vector.
#include "cpu/vector/kernels.h"

typedef float Colour __attribute__((vector_size(16)));
typedef int32_t WholeColour __attribute__((vector_size(16)));

// It reads a fourth byte too.
INLINE Colour load_colour(const uint8_t *pixel) {
#ifdef __SSE4_1__
    WholeColour whole = (WholeColour)_mm_cvtepu8_epi32(_mm_loadu_si32(pixel));
#else
    WholeColour whole = {pixel[0], pixel[1], pixel[2], pixel[3]};
#endif
    return __builtin_convertvector(whole, Colour);
}

INLINE Colour blend_along(const uint8_t *row, Blend columns) {
    Colour left = load_colour(row + (size_t)3 * columns.first);
    return left + columns.share * (load_colour(row + (size_t)3 * columns.second) - left);
}

void fit_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Fitting *fitting = context;
    const View input = fitting->input;
    int picture = item / input.height, y = item % input.height;
    const Placement placement = fitting->placements[picture];
    Blend rows = blend_at(y - placement.top, placement.fitted_height, placement.height);
    size_t row_bytes = (size_t)placement.width * input.channels;
    const uint8_t *upper = fitting->pixels + placement.offset + rows.first * row_bytes;
    const uint8_t *lower = fitting->pixels + placement.offset + rows.second * row_bytes;
    bool has_colours =
        input.channels == 3 && y >= placement.top && y < placement.top + placement.fitted_height;
    for (int x = 0; x < input.width; x++) {
        float *out = view_at(&input, picture, y, x);
        Blend columns = blend_at(x - placement.left, placement.fitted_width, placement.width);
        if (!has_colours || x < placement.left || columns.second == placement.width - 1) {
            fit_pixel(fitting->pixels, &placement, input.channels, y, x, out);
            continue;
        }
        Colour above = blend_along(upper, columns), below = blend_along(lower, columns);
        Colour colour = (above + rows.share * (below - above)) * (1 / 255.F);
        memcpy(out, &colour, 3 * sizeof(float));
    }
}
