#include "image/deep_image.h"

#include <math.h>

#include "base/alloc.h"

// As shares of the range from black to white.
#define DARKEST_ORDINARY_PEAK 0.25F
#define LEAST_ORDINARY_SPREAD 0.0625F
#define MOST_ORDINARY_EXCESS 0.5F

static size_t sample_count(const DeepImage *deep) {
    return (size_t)deep->width * deep->height * deep->channels;
}

bool deep_image_allocate(DeepImage *deep, Error *error) {
    if (check_picture_size(deep->width, deep->height, error))
        deep->samples = try_alloc(sample_count(deep) * sizeof(float), error);
    return deep->samples != NULL;
}

static bool needs_stretching(const DeepImage *deep, float least, float most) {
    float low = fminf(deep->black, deep->white), range = fabsf(deep->white - deep->black);
    return least < most && (most - low < DARKEST_ORDINARY_PEAK * range ||
                            most - least < LEAST_ORDINARY_SPREAD * range ||
                            low - least > MOST_ORDINARY_EXCESS * range ||
                            most - low - range > MOST_ORDINARY_EXCESS * range);
}

Decoding deep_image_narrow(const DeepImage *deep, Image *image, Error *error) {
    if (!image_create(image, deep->width, deep->height, deep->channels, error))
        return DECODE_FAILED;
    float least = INFINITY, most = -INFINITY;
    for (const float *at = deep->samples; at < deep->samples + sample_count(deep); at++) {
        least = isfinite(*at) && *at < least ? *at : least;
        most = isfinite(*at) && *at > most ? *at : most;
    }
    bool stretches = needs_stretching(deep, least, most), is_negative = deep->black > deep->white;
    double black = !stretches ? deep->black : is_negative ? most : least;
    double white = !stretches ? deep->white : is_negative ? least : most;
    double scale = 256 / (white - black);
    for (size_t i = 0; i < sample_count(deep); i++) {
        double level = (deep->samples[i] - black) * scale;
        image->pixels[i] = level >= 255 ? 255 : level > 0 ? (uint8_t)level : 0; // a NaN is black
    }
    if (!stretches)
        return DECODE_CLEAN;
    error_set(error, ERROR_GENERAL,
              "its samples run from %g to %g where %g to %g are expected, so nn stretches them "
              "from black to white; to choose the range, save it with 8 bits",
              least, most, fminf(deep->black, deep->white), fmaxf(deep->black, deep->white));
    return DECODE_DAMAGED;
}
