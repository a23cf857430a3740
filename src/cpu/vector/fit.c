// fit_pixel for a whole row. RGB has the channels of a pixel in one small vector, and YUV has
// a pixel in each lane.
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

INLINE Blend row_blend(const Placement *placement, int row, bool is_opencv) {
    return is_opencv ? half_pixel_blend_at(row, placement->step_y, placement->height)
                     : blend_at(row, placement->fitted_height, placement->height);
}

INLINE Blend column_blend(const Placement *placement, int column, bool is_opencv) {
    return is_opencv ? half_pixel_blend_at(column, placement->step_x, placement->width)
                     : blend_at(column, placement->fitted_width, placement->width);
}

// Part of a row of the input, all of it within the resized picture.
typedef struct {
    float *values; // of the whole row
    int pitch, y, first, end;
} Span;

// These two give the x at which they stop.

INLINE int fit_rgb(const Placement placement, Span span, bool is_opencv) {
    Blend rows = row_blend(&placement, span.y - placement.top, is_opencv);
    const uint8_t *upper = plane_at(placement.picture.planes[0], 0, rows.first);
    const uint8_t *lower = plane_at(placement.picture.planes[0], 0, rows.second);
    Colour scale, shift;
    memcpy(&scale, placement.preprocessing.scale, sizeof scale);
    memcpy(&shift, placement.preprocessing.shift, sizeof shift);
    for (int x = span.first; x < span.end; x++) {
        Blend columns = column_blend(&placement, x - placement.left, is_opencv);
        if (columns.second == placement.width - 1)
            return x;
        Colour colour = blend(upper, lower, rows, columns, is_opencv);
        if (placement.preprocessing.is_bgr)
            colour = (Colour){colour[2], colour[1], colour[0], 0};
        colour = colour * scale + shift;
        memcpy(span.values + (size_t)x * span.pitch, &colour, 3 * sizeof(float));
    }
    return span.end;
}

INLINE Bits gather_samples(const Picture *picture, int plane, Bits column, Bits row) {
    Plane from = picture->planes[plane];
    Bits offsets = row * from.pitch + column * from.step, samples = {0};
    if (!picture->excess_bits) {
        FOR_UNROLLED (i, LANES)
            samples[i] = from.start[offsets[i]];
        return samples;
    }
    FOR_UNROLLED (i, LANES)
        samples[i] = from.start[offsets[i]] | from.start[offsets[i] + 1] << 8;
    return samples >> picture->excess_bits;
}

INLINE Bits clamp_to_byte(Bits level) {
    return ((level & (level > 0)) | (level > 255)) & 255;
}

static void read_yuv_pixels(const Picture *picture, Bits x, int y, Bits rgb[3]) {
    Turn turn = picture->turn;
    Bits ys = y + (Bits){0}, column = turn.is_transposed ? ys : x,
         row = turn.is_transposed ? x : ys;
    column = picture->skipped_x + (turn.from_right ? stored_width(picture) - 1 - column : column);
    row = picture->skipped_y + (turn.from_bottom ? stored_height(picture) - 1 - row : row);
    Bits luma = YUV_LUMA(picture->matrix, gather_samples(picture, 0, column, row));
    column >>= picture->chroma_shift_x;
    row >>= picture->chroma_shift_y;
    Bits u = gather_samples(picture, 1, column, row), v = gather_samples(picture, 2, column, row);
    rgb[0] = clamp_to_byte(YUV_RED(picture->matrix, luma, v));
    rgb[1] = clamp_to_byte(YUV_GREEN(picture->matrix, luma, u, v));
    rgb[2] = clamp_to_byte(YUV_BLUE(picture->matrix, luma, u));
}

#define TO_FLOATS(bits) __builtin_convertvector(bits, Vector)

INLINE Vector blend_corners(Bits corners[4][3], int channel, Vector shares, Blend rows,
                            bool is_opencv) {
    Bits top_left = corners[0][channel], top_right = corners[1][channel];
    Bits bottom_left = corners[2][channel], bottom_right = corners[3][channel];
    if (is_opencv) {
        const float rounder = 0x1.8p23F; // adding it leaves the nearest integer in the low bits
        Bits along = (Bits)(shares * (float)FIXED_ONE + rounder) - (Bits)splat(rounder);
        return TO_FLOATS(FIXED_BLEND_DOWN(FIXED_BLEND_ALONG(top_left, top_right, along),
                                          FIXED_BLEND_ALONG(bottom_left, bottom_right, along),
                                          fixed_share(rows)));
    }
    Vector above = TO_FLOATS(top_left) + shares * TO_FLOATS(top_right - top_left);
    Vector below = TO_FLOATS(bottom_left) + shares * TO_FLOATS(bottom_right - bottom_left);
    return above + rows.share * (below - above);
}

INLINE int fit_yuv(const Placement placement, Span span, bool is_opencv) {
    const Preprocessing *preprocessing = &placement.preprocessing;
    Blend rows = row_blend(&placement, span.y - placement.top, is_opencv);
    for (int x = span.first; x < span.end; x += LANES) {
        Bits lefts = {0}, rights = {0}, corners[4][3];
        Vector shares = {0};
        for (int i = 0; i < LANES; i++) {
            Blend columns = column_blend(&placement, x + i - placement.left, is_opencv);
            lefts[i] = columns.first, rights[i] = columns.second, shares[i] = columns.share;
        }
        for (int i = 0; i < 4; i++)
            read_yuv_pixels(&placement.picture, i % 2 ? rights : lefts,
                            i < 2 ? rows.first : rows.second, corners[i]);
        for (int c = 0; c < 3; c++) {
            Vector values =
                blend_corners(corners, preprocessing->is_bgr ? 2 - c : c, shares, rows, is_opencv) *
                    preprocessing->scale[c] +
                preprocessing->shift[c];
            for (int i = 0; i < min_int(LANES, span.end - x); i++)
                span.values[(size_t)(x + i) * span.pitch + c] = values[i];
        }
    }
    return span.end;
}

static int fit_span(const Placement *placement, Span span) {
    const Picture *picture = &placement->picture;
    Interpolation interpolation = placement->preprocessing.interpolation;
    bool is_opencv = interpolation == INTERPOLATION_OPENCV;
    bool is_turned =
        picture->turn.is_transposed || picture->turn.from_right || picture->turn.from_bottom;
    if (interpolation == INTERPOLATION_PILLOW)
        return span.first;
    if (picture->channels == 3 && !is_turned)
        return is_opencv ? fit_rgb(*placement, span, true) : fit_rgb(*placement, span, false);
    if (picture->channels == 0 && !picture->interpolates_chroma)
        return is_opencv ? fit_yuv(*placement, span, true) : fit_yuv(*placement, span, false);
    return span.first;
}

void fit_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Fitting *fitting = context;
    const View input = fitting->input;
    int picture = item / input.height, y = item % input.height;
    const Placement *placement = &fitting->placements[picture];
    Span span = {view_at(&input, picture, y, 0), input.pitch, y, max_int(placement->left, 0),
                 (int)fmin((double)placement->left + placement->fitted_width, input.width)};
    bool is_within = y >= placement->top && y - placement->top < placement->fitted_height;
    int done = input.channels == 3 && is_within ? fit_span(placement, span) : span.first;
    for (int x = 0; x < input.width; x++) {
        x = x == span.first ? done : x;
        if (x < input.width)
            fit_pixel(placement, input.channels, y, x, view_at(&input, picture, y, x));
    }
}
