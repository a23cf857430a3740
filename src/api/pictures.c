#include "api/pictures.h"

#include <string.h>

#include "api/call.h"
#include "base/alloc.h"
#include "image/decode.h"

static const struct {
    int pixel_bytes, red, green, blue;
} layouts[] = {[NN_RGB] = {3, 0, 1, 2},
               [NN_BGR] = {3, 2, 1, 0},
               [NN_RGBA] = {4, 0, 1, 2},
               [NN_BGRA] = {4, 2, 1, 0},
               [NN_GREY] = {1, 0, 0, 0}};

static size_t packed_row_bytes(const nn_picture *picture) {
    return (size_t)picture->width * layouts[picture->format].pixel_bytes;
}

static size_t row_bytes(const nn_picture *picture) {
    return picture->row_bytes ? picture->row_bytes : packed_row_bytes(picture);
}

static bool check_picture(const nn_picture *picture, Error *error) {
    if (!picture->pixels)
        return FAIL(error, "its pixels are NULL");
    if (picture->format < 0 || picture->format >= COUNT_OF(layouts))
        return FAIL(error, "%d is not one of the formats in nn.h", picture->format);
    return check_picture_size(picture->width, picture->height, error) &&
           (row_bytes(picture) >= packed_row_bytes(picture) ||
            FAIL(error, "row_bytes is %zu, but a row takes %zu", picture->row_bytes,
                 packed_row_bytes(picture)));
}

bool check_pictures(const nn_picture *pictures, int count, Error *error) {
    if (count < 0 || (count > 0 && !pictures))
        return FAIL(error, "the pictures are NULL, or their count is negative");
    for (int i = 0; i < count; i++) {
        if (!check_picture(&pictures[i], error)) {
            error_prepend(error, "picture %d: ", i);
            return false;
        }
    }
    return true;
}

static bool copy_as_rgb(const nn_picture *picture, Image *image, Error *error) {
    if (!image_create(image, picture->width, picture->height, 3, error))
        return false;
    const __typeof__(*layouts) layout = layouts[picture->format];
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *from = (const uint8_t *)picture->pixels + y * row_bytes(picture);
        uint8_t *to = image_at(image, 0, y);
        for (int x = 0, width = picture->width; x < width; x++, from += layout.pixel_bytes) {
            *to++ = from[layout.red];
            *to++ = from[layout.green];
            *to++ = from[layout.blue];
        }
    }
    return true;
}

static bool borrow_image(const nn_picture *picture, int channels, Image *image, Error *error) {
    if (picture->format == (channels == 1 ? NN_GREY : NN_RGB) &&
        row_bytes(picture) == packed_row_bytes(picture)) {
        *image = (Image){.pixels = (uint8_t *)picture->pixels,
                         .width = picture->width,
                         .height = picture->height,
                         .channels = layouts[picture->format].pixel_bytes};
        return true;
    }
    if (channels != 1)
        return copy_as_rgb(picture, image, error);
    Image rgb = {0};
    bool ok = copy_as_rgb(picture, &rgb, error) && image_convert(&rgb, 1, image, error);
    image_free(&rgb);
    return ok;
}

bool borrow_images(const nn_picture *pictures, int count, int channels, Image *images,
                   Error *error) {
    memset(images, 0, sizeof *images * (size_t)count);
    for (int i = 0; i < count; i++)
        if (!borrow_image(&pictures[i], channels, &images[i], error))
            return false;
    return true;
}

void release_images(const nn_picture *pictures, int count, Image *images) {
    for (int i = 0; i < count; i++)
        if (images[i].pixels != pictures[i].pixels)
            image_free(&images[i]);
}

typedef struct {
    nn_picture picture; // first, as its address stands for the whole
    Image image;
} DecodedPicture;

typedef struct {
    const char *path;
    DecodedPicture *decoded;
} ReadCall;

static bool read_picture(void *context, Error *error) {
    ReadCall *call = context;
    Image image;
    if (!image_load(call->path, 3, &image, error))
        return false;
    call->decoded = NEW(DecodedPicture);
    *call->decoded = (DecodedPicture){{image.pixels, image.width, image.height, NN_RGB, 0}, image};
    return true;
}

nn_picture *nn_read_picture(const char *path) {
    ReadCall call = {.path = path};
    bool ok = REQUIRE(path, "the path is NULL") && library_call(NULL, read_picture, &call);
    return ok ? &call.decoded->picture : NULL;
}

void nn_free_picture(nn_picture *picture) {
    if (picture)
        image_free(&((DecodedPicture *)picture)->image);
    free(picture);
}
