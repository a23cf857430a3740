#include "image/image.h"

#include <string.h>

#include "base/alloc.h"
#include "image/picture.h"

bool check_picture_size(int width, int height, Error *error) {
    if (width < 1 || height < 1)
        return FAIL(error, "the picture has no pixels");
    return (int64_t)width * height <= MAX_PICTURE_PIXELS ||
           FAIL(error, "%d x %d is over the limit of %d million pixels; cut or scale the picture",
                width, height, MAX_PICTURE_PIXELS / 1000000);
}

bool image_create(Image *image, int width, int height, int channels, Error *error) {
    *image = (Image){NULL, width, height, channels};
    if (check_picture_size(width, height, error))
        image->pixels = try_alloc(image_bytes(image), error);
    return image->pixels != NULL;
}

void image_free(Image *image) {
    free(image->pixels);
    image->pixels = NULL;
}

bool image_crop(const Image *image, Area area, Image *part, Error *error) {
    if (!image_create(part, area.width, area.height, image->channels, error))
        return false;
    for (int y = 0; y < area.height; y++)
        memcpy(image_at(part, 0, y), image_at(image, area.left, area.top + y),
               (size_t)area.width * image->channels);
    return true;
}

bool image_convert(const Image *image, int channels, Image *converted, Error *error) {
    if (channels == image->channels)
        return image_crop(image, (Area){0, 0, image->width, image->height}, converted, error);
    Picture picture = picture_of(image);
    return picture_to_image(&picture, channels, converted, error);
}
