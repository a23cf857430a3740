// Pre-processing: resizing a picture, placing it in a network's input, and normalising its values.
#pragma once

#include "core/box.h"
#include "core/tensor.h"
#include "image/picture.h"

enum { MAX_PICTURE_CHANNELS = 4 };

typedef enum {
    FIT_STRETCH,
    FIT_LETTERBOX,   // the whole picture, with margins
    FIT_CENTRE_CROP, // for classifiers: the shorter side becomes the network's width
} FitMode;

// docs/cfg.md defines these two.
typedef enum { LETTERBOX_DARKNET, LETTERBOX_ULTRALYTICS, LETTERBOX_YOLOX } LetterboxStyle;
typedef enum { INTERPOLATION_DARKNET, INTERPOLATION_OPENCV, INTERPOLATION_PILLOW } Interpolation;

// How a network wants its pictures.
typedef struct {
    LetterboxStyle letterbox_style;
    Interpolation interpolation;
    float crop_fraction;
    float pad_value; // 0 to 255
    bool is_bgr;
    // Channel c of the input is scale[c] * byte + shift[c].
    float scale[MAX_PICTURE_CHANNELS], shift[MAX_PICTURE_CHANNELS];
} Preprocessing;

extern const Preprocessing darknet_preprocessing;

// Along one axis, from a fraction x of the network's input to scale * x - shift of the picture.
typedef struct {
    float scale, shift;
} AxisMap;

typedef struct {
    Picture picture;                 // for the caller to set before it is fitted
    int width, height;               // of the picture
    int fitted_width, fitted_height; // after resizing
    int left, top;                   // where that lies in the network's input
    double step_x, step_y;           // the picture's pixels for each resized one
    AxisMap across, down;
    FitMode mode;
    Preprocessing preprocessing;
} Placement;

// A batch of pictures. Each has the input's channels, or is grey, RGB or YUV for an input of 1
// or 3.
typedef struct {
    const Placement *placements;
    int count;
    View input;
} Fitting;

Placement place_picture_as(int width, int height, Shape input, FitMode mode,
                           const Preprocessing *preprocessing);
// With Darknet's pre-processing.
Placement place_picture(int width, int height, Shape input, FitMode mode);
void fit_pictures(const Fitting *fitting);

// The two source rows or columns that one resized row or column blends.
typedef struct {
    int first, second;
    float share; // of the second
} Blend;

// With the corner pixels aligned.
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

PORTABLE Blend half_pixel_blend_at(int position, double step, int extent) {
    float source = (float)((position + 0.5) * step - 0.5), last = (float)(extent - 1);
    source = source < 0 ? 0 : source > last ? last : source;
    int first = (int)source;
    Blend blend = {first, min_int(first + 1, extent - 1), source - (float)first};
    return blend;
}

// OpenCV blends bytes in fixed point, and so does nn, to give a network the same input.
enum { FIXED_ONE = 2048 };

PORTABLE int fixed_share(Blend blend) {
    return (int)rintf(blend.share * FIXED_ONE);
}

// For ints and vectors of them.
#define FIXED_BLEND_ALONG(left, right, share)                                                      \
    (((left) * (FIXED_ONE - (share)) + (right) * (share)) >> 4)
#define FIXED_BLEND_DOWN(above, below, share)                                                      \
    ((((above) * (FIXED_ONE - (share)) >> 16) + ((below) * (share) >> 16) + 2) >> 2)

PORTABLE void sample_bilinear(const Placement *placement, int channels, int y, int x,
                              float *levels) {
    bool is_opencv = placement->preprocessing.interpolation == INTERPOLATION_OPENCV;
    Blend rows = is_opencv ? half_pixel_blend_at(y, placement->step_y, placement->height)
                           : blend_at(y, placement->fitted_height, placement->height);
    Blend columns = is_opencv ? half_pixel_blend_at(x, placement->step_x, placement->width)
                              : blend_at(x, placement->fitted_width, placement->width);
    int corners[4][MAX_PICTURE_CHANNELS];
    for (int i = 0; i < 4; i++)
        read_pixel(&placement->picture, channels, i % 2 ? columns.second : columns.first,
                   i < 2 ? rows.first : rows.second, corners[i]);
    int along = fixed_share(columns), down = fixed_share(rows);
    for (int c = 0; c < channels; c++) {
        if (is_opencv) {
            int above = FIXED_BLEND_ALONG(corners[0][c], corners[1][c], along);
            int below = FIXED_BLEND_ALONG(corners[2][c], corners[3][c], along);
            levels[c] = (float)FIXED_BLEND_DOWN(above, below, down);
        } else {
            float above =
                (float)corners[0][c] + columns.share * (float)(corners[1][c] - corners[0][c]);
            float below =
                (float)corners[2][c] + columns.share * (float)(corners[3][c] - corners[2][c]);
            levels[c] = above + rows.share * (below - above);
        }
    }
}

// A triangle filter over source rows or columns `first` to `end` - 1.
typedef struct {
    int first, end;
    float centre, slope;
} Triangle;

PORTABLE Triangle triangle_at(int position, double step, int extent) {
    double centre = (position + 0.5) * step, radius = step > 1 ? step : 1;
    int first = clamp_int((int)(centre - radius + 0.5), 0, extent - 1);
    Triangle triangle = {first, clamp_int((int)(centre + radius + 0.5), first + 1, extent),
                         (float)(centre - 0.5), (float)(1 / radius)};
    return triangle;
}

// Never quite 0, so that the weights have a sum where a crop lies outside the picture.
PORTABLE float triangle_weight(Triangle triangle, int source) {
    return fmaxf(1 - fabsf((float)source - triangle.centre) * triangle.slope, 1e-9F);
}

// Halves are common, and go up whatever rounding errors a device has made.
PORTABLE float nearest_level(float level) {
    return floorf(level + 0.5005F);
}

// Pillow rounds to bytes after each of its two passes.
PORTABLE void sample_antialiased(const Placement *placement, int channels, int y, int x,
                                 float *levels) {
    Triangle rows = triangle_at(y, placement->step_y, placement->height);
    Triangle columns = triangle_at(x, placement->step_x, placement->width);
    float sums[MAX_PICTURE_CHANNELS] = {0}, total = 0;
    for (int row = rows.first; row < rows.end; row++) {
        float row_sums[MAX_PICTURE_CHANNELS] = {0}, row_total = 0;
        for (int column = columns.first; column < columns.end; column++) {
            int bytes[MAX_PICTURE_CHANNELS];
            read_pixel(&placement->picture, channels, column, row, bytes);
            float weight = triangle_weight(columns, column);
            row_total += weight;
            for (int c = 0; c < channels; c++)
                row_sums[c] += weight * (float)bytes[c];
        }
        float weight = triangle_weight(rows, row);
        total += weight;
        for (int c = 0; c < channels; c++)
            sums[c] += weight * nearest_level(row_sums[c] / row_total);
    }
    for (int c = 0; c < channels; c++)
        levels[c] = nearest_level(sums[c] / total);
}

// From one pixel's RGB levels, 0 to 255, to the values of the network's input.
PORTABLE void normalize_pixel(const Preprocessing *preprocessing, int channels, const float *levels,
                              float *values) {
    for (int c = 0; c < channels; c++) {
        float level = channels == 3 && preprocessing->is_bgr ? levels[2 - c] : levels[c];
        values[c] = level * preprocessing->scale[c] + preprocessing->shift[c];
    }
}

// Writes the values of one pixel of the network's input.
PORTABLE void fit_pixel(const Placement *placement, int channels, int y, int x, float *values) {
    const Preprocessing *preprocessing = &placement->preprocessing;
    y -= placement->top;
    x -= placement->left;
    float levels[MAX_PICTURE_CHANNELS];
    if (placement->mode == FIT_LETTERBOX &&
        (y < 0 || x < 0 || y >= placement->fitted_height || x >= placement->fitted_width))
        for (int c = 0; c < channels; c++)
            levels[c] = preprocessing->pad_value;
    else if (preprocessing->interpolation == INTERPOLATION_PILLOW)
        sample_antialiased(placement, channels, y, x, levels);
    else
        sample_bilinear(placement, channels, y, x, levels);
    normalize_pixel(preprocessing, channels, levels, values);
}

PORTABLE float axis_in_picture(AxisMap map, float fraction) {
    return fraction * map.scale - map.shift;
}

// From fractions of the network's input to fractions of the picture.
PORTABLE Box box_in_picture(Box box, const Placement *placement) {
    Box mapped = {axis_in_picture(placement->across, box.x),
                  axis_in_picture(placement->down, box.y), box.width * placement->across.scale,
                  box.height * placement->down.scale};
    return mapped;
}
