#include "image/pnm.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

// 0 if there is none.
static int header_number(char **at) {
    while (*(*at += strspn(*at, " \t\r\n")) == '#')
        *at += strcspn(*at, "\r\n");
    long number = strtol(*at, at, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

bool pnm_decode(const uint8_t *bytes, size_t size, Image *image, Error *error) {
    char *at = (char *)bytes + 2;
    int width = header_number(&at), height = header_number(&at), white = header_number(&at);
    if (white == 0 || white > UINT16_MAX)
        return FAIL(error, "its header is damaged");
    if (!image_create(image, width, height, bytes[1] == '5' ? 1 : 3, error))
        return false;
    const uint8_t *samples = (const uint8_t *)at + 1;
    bool wide = white > UINT8_MAX;
    if ((size_t)(samples - bytes) + (image_bytes(image) << wide) > size)
        return FAIL(error, "the file is cut short");
    for (size_t i = 0; i < image_bytes(image); i++) {
        int sample = wide ? samples[2 * i] << 8 | samples[2 * i + 1] : samples[i];
        image->pixels[i] = (uint8_t)((min_int(sample, white) * UINT8_MAX + white / 2) / white);
    }
    return true;
}
