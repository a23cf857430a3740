#include "image/pnm.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "image/deep_image.h"

// 0 if there is none.
static int header_number(char **at) {
    while (*(*at += strspn(*at, " \t\r\n")) == '#')
        *at += strcspn(*at, "\r\n");
    long number = strtol(*at, at, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

static Decoding decode_deep(const uint8_t *samples, DeepImage deep, Image *image, Error *error) {
    if (!deep_image_allocate(&deep, error))
        return DECODE_FAILED;
    for (size_t i = 0; i < (size_t)deep.width * deep.height * deep.channels; i++)
        deep.samples[i] = (float)(samples[2 * i] << 8 | samples[2 * i + 1]);
    Decoding result = deep_image_narrow(&deep, image, error);
    free(deep.samples);
    return result;
}

Decoding pnm_decode(const uint8_t *bytes, size_t size, Image *image, Error *error) {
    char *at = (char *)bytes + 2;
    int width = header_number(&at), height = header_number(&at), white = header_number(&at);
    int channels = bytes[1] == '5' ? 1 : 3;
    const uint8_t *samples = (const uint8_t *)at + 1;
    bool is_deep = white > UINT8_MAX;
    bool ok = ((white > 0 && white <= UINT16_MAX) || FAIL(error, "its header is damaged")) &&
              check_picture_size(width, height, error) &&
              ((size_t)(samples - bytes) + ((size_t)width * height * channels << is_deep) <= size ||
               FAIL(error, "the file is cut short"));
    if (ok && is_deep)
        return decode_deep(samples, (DeepImage){NULL, width, height, channels, 0, (float)white},
                           image, error);
    if (!ok || !image_create(image, width, height, channels, error))
        return DECODE_FAILED;
    for (size_t i = 0; i < image_bytes(image); i++)
        image->pixels[i] = (uint8_t)((min_int(samples[i], white) * UINT8_MAX + white / 2) / white);
    return DECODE_CLEAN;
}
