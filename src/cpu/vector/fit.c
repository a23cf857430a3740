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

// Where the rows, or the columns, of the upright picture lie in its planes.
typedef struct {
    int origin, direction, chroma_shift;
    ptrdiff_t steps[3];
} Axis;

INLINE Axis stored_axis(const Picture *picture, bool is_down) {
    const Plane *planes = picture->planes;
    if (is_down) {
        bool flips = picture->turn.from_bottom;
        return (Axis){picture->skipped_y + (flips ? stored_height(picture) - 1 : 0),
                      flips ? -1 : 1,
                      picture->chroma_shift_y,
                      {planes[0].pitch, planes[1].pitch, planes[2].pitch}};
    }
    bool flips = picture->turn.from_right;
    return (Axis){picture->skipped_x + (flips ? stored_width(picture) - 1 : 0),
                  flips ? -1 : 1,
                  picture->chroma_shift_x,
                  {planes[0].step, planes[1].step, planes[2].step}};
}

INLINE ptrdiff_t plane_offset(const Axis *axis, int plane, int position) {
    int stored = axis->origin + axis->direction * position;
    return (plane ? stored >> axis->chroma_shift : stored) * axis->steps[plane];
}

// The samples around a run of the input's pixels. It is long enough that each is stored well
// before it is loaded as part of a vector.
enum { RUN_VECTORS = 64 / LANES };

typedef struct {
    union {
        int32_t lanes[RUN_VECTORS * LANES];
        Bits vectors[RUN_VECTORS];
    } samples[4][3]; // by corner and plane
    float shares[RUN_VECTORS * LANES];
} Corners;

INLINE void gather_corners(const Placement *placement, Blend rows, int first, int count,
                           bool is_opencv, bool is_deep, Corners *restrict corners) {
    const Picture *picture = &placement->picture;
    const Axis across = stored_axis(picture, picture->turn.is_transposed);
    const Axis down = stored_axis(picture, !picture->turn.is_transposed);
    int columns[2][RUN_VECTORS * LANES];
    for (int i = 0; i < count; i++) {
        Blend blend = column_blend(placement, first + i - placement->left, is_opencv);
        columns[0][i] = blend.first, columns[1][i] = blend.second, corners->shares[i] = blend.share;
    }
    FOR_UNROLLED (plane, 3) {
        const uint8_t *upper =
            picture->planes[plane].start + plane_offset(&down, plane, rows.first);
        const uint8_t *lower =
            picture->planes[plane].start + plane_offset(&down, plane, rows.second);
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < count; i++) {
                ptrdiff_t at = plane_offset(&across, plane, columns[side][i]);
                corners->samples[side][plane].lanes[i] =
                    upper[at] | (is_deep ? upper[at + 1] << 8 : 0);
                corners->samples[2 + side][plane].lanes[i] =
                    lower[at] | (is_deep ? lower[at + 1] << 8 : 0);
            }
    }
}

INLINE Bits clamp_to_byte(Bits level) {
    return ((level & (level > 0)) | (level > 255)) & 255;
}

INLINE void convert_corner(const Picture *picture, const Corners *corners, int corner, int vector,
                           Bits rgb[3]) {
    Bits yuv[3];
    FOR_UNROLLED (plane, 3)
        yuv[plane] = corners->samples[corner][plane].vectors[vector] >> picture->excess_bits;
    Bits luma = YUV_LUMA(picture->matrix, yuv[0]);
    rgb[0] = clamp_to_byte(YUV_RED(picture->matrix, luma, yuv[2]));
    rgb[1] = clamp_to_byte(YUV_GREEN(picture->matrix, luma, yuv[1], yuv[2]));
    rgb[2] = clamp_to_byte(YUV_BLUE(picture->matrix, luma, yuv[1]));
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

INLINE void blend_run(const Placement *placement, const Corners *corners, Blend rows, Span run,
                      bool is_opencv) {
    const Preprocessing *preprocessing = &placement->preprocessing;
    FOR_VECTORS (done, count, run.end - run.first) {
        Bits colours[4][3];
        FOR_UNROLLED (corner, 4)
            convert_corner(&placement->picture, corners, corner, done / LANES, colours[corner]);
        FOR_UNROLLED (channel, 3) {
            int c = preprocessing->is_bgr ? 2 - channel : channel;
            Vector values =
                blend_corners(colours, channel, load(corners->shares + done), rows, is_opencv) *
                    preprocessing->scale[c] +
                preprocessing->shift[c];
            for (int i = 0; i < min_int(LANES, count); i++)
                run.values[(size_t)(run.first + done + i) * run.pitch + c] = values[i];
        }
    }
}

INLINE int fit_yuv(const Placement placement, Span span, bool is_opencv) {
    Blend rows = row_blend(&placement, span.y - placement.top, is_opencv);
    for (Span run = span; run.first < span.end; run.first = run.end) {
        run.end = min_int(run.first + RUN_VECTORS * LANES, span.end);
        int count = round_up(run.end - run.first, LANES);
        Corners corners;
        if (placement.picture.excess_bits)
            gather_corners(&placement, rows, run.first, count, is_opencv, true, &corners);
        else
            gather_corners(&placement, rows, run.first, count, is_opencv, false, &corners);
        blend_run(&placement, &corners, rows, run, is_opencv);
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
