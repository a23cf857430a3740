// Darknet's images, which are planes of floats.
#include "api/darknet/internal.h"
#include "base/alloc.h"

static size_t plane_size(image im) {
    return (size_t)im.w * im.h;
}

bool is_image(image im) {
    return DARKNET_REQUIRE(im.data && im.w > 0 && im.h > 0 && im.c > 0, "the image is empty");
}

image make_image(int w, int h, int c) {
    if (!DARKNET_REQUIRE(w > 0 && h > 0 && c > 0, "an image cannot be %d x %d x %d", w, h, c))
        return (image){0};
    image im = {w, h, c, calloc((size_t)w * h, sizeof(float) * c)};
    return DARKNET_REQUIRE(im.data, "out of memory") ? im : (image){0};
}

void free_image(image im) {
    free(im.data);
}

void copy_image_from_bytes(image im, const char *pixels) {
    if (!is_image(im) || !DARKNET_REQUIRE(pixels, "the pixels are NULL"))
        return;
    for (int c = 0; c < im.c; c++)
        for (size_t i = 0; i < plane_size(im); i++)
            im.data[c * plane_size(im) + i] = (float)(uint8_t)pixels[i * im.c + c] / 255;
}

void rgbgr_image(image im) {
    if (!is_image(im) || !DARKNET_REQUIRE(im.c >= 3, "rgbgr_image needs three channels"))
        return;
    float *red = im.data, *blue = im.data + 2 * plane_size(im);
    for (size_t i = 0; i < plane_size(im); i++) {
        float value = red[i];
        red[i] = blue[i];
        blue[i] = value;
    }
}

static float blend_row(const float *row, Blend columns) {
    return row[columns.first] + columns.share * (row[columns.second] - row[columns.first]);
}

static void draw_plane(const float *plane, const Placement *place, float *target,
                       int target_width) {
    for (int y = 0; y < place->fitted_height; y++) {
        Blend rows = blend_at(y, place->fitted_height, place->height);
        float *line = target + (size_t)(place->top + y) * target_width + place->left;
        for (int x = 0; x < place->fitted_width; x++) {
            Blend columns = blend_at(x, place->fitted_width, place->width);
            float above = blend_row(plane + (size_t)rows.first * place->width, columns);
            float below = blend_row(plane + (size_t)rows.second * place->width, columns);
            line[x] = above + rows.share * (below - above);
        }
    }
}

static image fit_image(image im, int w, int h, FitMode mode) {
    image fitted = is_image(im) ? make_image(w, h, im.c) : (image){0};
    if (!fitted.data)
        return fitted;
    for (size_t i = 0; mode == FIT_LETTERBOX && i < plane_size(fitted) * im.c; i++)
        fitted.data[i] = 0.5F;
    Placement place = place_picture(im.w, im.h, (Shape){im.c, h, w}, mode);
    for (int c = 0; c < im.c; c++)
        draw_plane(im.data + c * plane_size(im), &place, fitted.data + c * plane_size(fitted), w);
    return fitted;
}

image resize_image(image im, int w, int h) {
    return fit_image(im, w, h, FIT_STRETCH);
}

image letterbox_image(image im, int w, int h) {
    return fit_image(im, w, h, FIT_LETTERBOX);
}

image load_image_color(const char *path, int w, int h) {
    nn_picture *picture = nn_read_picture(path);
    if (!darknet_checked(picture != NULL))
        return (image){0};
    image whole = make_image(picture->width, picture->height, 3);
    if (whole.data)
        copy_image_from_bytes(whole, picture->pixels);
    nn_free_picture(picture);
    if (!whole.data || !w || !h)
        return whole;
    image resized = resize_image(whole, w, h);
    free_image(whole);
    return resized;
}
