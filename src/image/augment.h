// Painting a training picture from its plan. Plain C and the GPU's kernel share this code.
#pragma once

#include "base/random.h"
#include "core/box.h"
#include "core/tensor.h"
#include "image/fit.h"
#include "image/image.h"

enum { MAX_PATCHES = 4, MAX_COLOURS = 3, MOST_BLUR_TAPS = 9 };

// 8-bit pixels in the device's memory.
typedef struct {
    const uint8_t *pixels;
    int width, height;
    float mean[MAX_COLOURS]; // what lies beyond its edges, from 0 to 255
} Source;

// One picture of the data set, as it shows in one area. Later patches lie over earlier ones.
typedef struct {
    int sample;
    Source source;
    Area area; // of the input
    float opacity;
    // From (x, y, 1) in fractions of the input to x, then y, in fractions of the source.
    float map[2][3];
    float hue, saturation, exposure; // a shift in turns, and two factors
    int blur;                        // the side of a Gaussian, in pixels
    bool blur_spares_boxes;
    float noise; // its deviation, from 0 to 1
} Patch;

typedef struct {
    Patch patches[MAX_PATCHES];
    int patch_count, truth_count;
    Random noise;
} PicturePlan;

// A mini-batch. The pointers are the device's.
typedef struct {
    const PicturePlan *plans;
    const Truth *truths; // box_limit places for each picture
    int box_limit;
    View input;      // of 1 or 3 channels
    bool normalizes; // by `preprocessing`; else the input gets RGB from 0 to 1
    Preprocessing preprocessing;
} Augmentation;

void augment_pictures(const Augmentation *augmentation);

// Always three values, so that a kernel can keep them in registers. Grey uses the first.
typedef struct {
    float values[MAX_COLOURS];
} Rgb;

// On the CPU, fminf and fmaxf are calls.
PORTABLE float lesser(float a, float b) {
    return a < b ? a : b;
}

PORTABLE float greater(float a, float b) {
    return a > b ? a : b;
}

PORTABLE float clamp_unit(float value) {
    return lesser(greater(value, 0), 1);
}

PORTABLE Rgb mix_colours(Rgb under, Rgb over, float share) {
    for (int c = 0; c < MAX_COLOURS; c++)
        under.values[c] += share * (over.values[c] - under.values[c]);
    return under;
}

PORTABLE Rgb source_pixel(const Source *source, int channels, int y, int x) {
    size_t row = (size_t)clamp_int(y, 0, source->height - 1);
    const uint8_t *pixel =
        source->pixels + (row * source->width + clamp_int(x, 0, source->width - 1)) * channels;
    Rgb colour;
    for (int c = 0; c < MAX_COLOURS; c++)
        colour.values[c] = pixel[c < channels ? c : 0];
    return colour;
}

// Bilinear, at a point in fractions of the input.
PORTABLE Rgb sample_patch(const Patch *patch, int channels, float across, float down) {
    const Source *source = &patch->source;
    float x = patch->map[0][0] * across + patch->map[0][1] * down + patch->map[0][2];
    float y = patch->map[1][0] * across + patch->map[1][1] * down + patch->map[1][2];
    Rgb mean = {{source->mean[0], source->mean[1], source->mean[2]}};
    if (!(x >= 0 && x <= 1 && y >= 0 && y <= 1))
        return mean;
    x = x * (float)source->width + 0.5F;
    y = y * (float)source->height + 0.5F;
    int right = (int)x, lower = (int)y;
    Rgb above = mix_colours(source_pixel(source, channels, lower - 1, right - 1),
                            source_pixel(source, channels, lower - 1, right), x - (float)right);
    Rgb below = mix_colours(source_pixel(source, channels, lower, right - 1),
                            source_pixel(source, channels, lower, right), x - (float)right);
    return mix_colours(above, below, y - (float)lower);
}

// OpenCV's Gaussian for that side. The taps of a wide one are spread out, to bound the work.
PORTABLE Rgb sample_blurred(const Patch *patch, const View *input, float across, float down) {
    int reach = min_int(patch->blur, MOST_BLUR_TAPS) / 2, radius = patch->blur / 2;
    float spacing = (float)radius / (float)reach, sigma = 0.3F * (float)radius + 0.5F, total = 0;
    Rgb colour = {{0, 0, 0}};
    for (int row = -reach; row <= reach; row++)
        for (int column = -reach; column <= reach; column++) {
            float x = spacing * (float)column, y = spacing * (float)row;
            float weight = expf(-(x * x + y * y) / (2 * sigma * sigma));
            Rgb tap = sample_patch(patch, input->channels, across + x / (float)input->width,
                                   down + y / (float)input->height);
            total += weight;
            colour = mix_colours(colour, tap, weight / total);
        }
    return colour;
}

// Shifts the hue, scales saturation and value, and brings the result from 0..255 to 0..1.
PORTABLE Rgb distort_colour(Rgb colour, const Patch *patch) {
    float red = colour.values[0], green = colour.values[1], blue = colour.values[2];
    float most = greater(red, greater(green, blue)),
          range = most - lesser(red, lesser(green, blue));
    float sixths = range == 0      ? 0
                   : most == red   ? (green - blue) / range
                   : most == green ? 2 + (blue - red) / range
                                   : 4 + (red - green) / range;
    float saturation = range == 0 ? 0 : clamp_unit(range / most * patch->saturation);
    float value = clamp_unit(most * patch->exposure * (1 / 255.F));
    for (int c = 0; c < MAX_COLOURS; c++) {
        float sector = sixths + 6 * patch->hue + (float)(5 - 2 * c);
        sector -= 6 * floorf(sector * (1 / 6.F));
        colour.values[c] = value * (1 - saturation * clamp_unit(lesser(sector, 4 - sector)));
    }
    return colour;
}

PORTABLE Rgb add_noise(Rgb colour, float deviation, Random random) {
    for (int c = 0; c < MAX_COLOURS; c++) {
        float length = sqrtf(-2 * logf(1 - random_uniform(&random, 0, 1)));
        float normal = length * cosf(random_uniform(&random, 0, 2 * (float)M_PI));
        colour.values[c] = clamp_unit(colour.values[c] + deviation * normal);
    }
    return colour;
}

PORTABLE bool is_in_a_box(const Truth *truths, int count, float x, float y) {
    for (int i = 0; i < count; i++)
        if (2 * fabsf(x - truths[i].box.x) < truths[i].box.width &&
            2 * fabsf(y - truths[i].box.y) < truths[i].box.height)
            return true;
    return false;
}

PORTABLE Rgb augment_pixel(const Augmentation *augmentation, int picture, int y, int x) {
    const View *input = &augmentation->input;
    const PicturePlan *plan = &augmentation->plans[picture];
    const Truth *truths = augmentation->truths + (size_t)picture * augmentation->box_limit;
    float across = ((float)x + 0.5F) / (float)input->width;
    float down = ((float)y + 0.5F) / (float)input->height;
    Rgb painted = {{0, 0, 0}};
    for (int i = 0; i < plan->patch_count; i++) {
        const Patch *patch = &plan->patches[i];
        Area area = patch->area;
        if (x < area.left || x >= area.left + area.width || y < area.top ||
            y >= area.top + area.height)
            continue;
        bool sharp = patch->blur < 2 || (patch->blur_spares_boxes &&
                                         is_in_a_box(truths, plan->truth_count, across, down));
        Rgb colour = sharp ? sample_patch(patch, input->channels, across, down)
                           : sample_blurred(patch, input, across, down);
        colour = distort_colour(colour, patch);
        if (patch->noise > 0)
            colour = add_noise(colour, patch->noise,
                               random_branch(plan->noise, view_pixel_index(input, i, y, x)));
        painted = mix_colours(painted, colour, patch->opacity);
    }
    if (!augmentation->normalizes)
        return painted;
    float levels[MAX_COLOURS];
    for (int c = 0; c < MAX_COLOURS; c++)
        levels[c] = 255 * painted.values[c];
    if (input->channels == 1)
        normalize_pixel(&augmentation->preprocessing, 1, levels, painted.values);
    else
        normalize_pixel(&augmentation->preprocessing, MAX_COLOURS, levels, painted.values);
    return painted;
}
