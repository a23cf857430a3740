#include "image/decode.h"

#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "image/exif.h"
#include "image/jpeg.h"
#include "image/video.h"

enum { MAX_PICTURE_FILE_BYTES = 1 << 30 };

static Decoding decode_with_stb(const uint8_t *bytes, size_t size, int channels, Image *image,
                                Error *error) {
    int width, height, stored_channels;
    if (stbi_info_from_memory(bytes, (int)size, &width, &height, &stored_channels) &&
        !check_picture_size(width, height, error))
        return DECODE_FAILED;
    uint8_t *pixels =
        stbi_load_from_memory(bytes, (int)size, &width, &height, &stored_channels, channels);
    if (!pixels) {
        error_set(error, ERROR_GENERAL, "cannot decode it: %s", stbi_failure_reason());
        return DECODE_FAILED;
    }
    *image = (Image){pixels, width, height, channels};
    return DECODE_CLEAN;
}

static bool has_at(const uint8_t *bytes, size_t size, size_t offset, const char mark[4]) {
    return size >= offset + 4 && memcmp(bytes + offset, mark, 4) == 0;
}

// NULL for the formats that need no ffmpeg.
static const char *ffmpeg_codec(const uint8_t *bytes, size_t size) {
    if (has_at(bytes, size, 0, "II*\0") || has_at(bytes, size, 0, "MM\0*"))
        return "tiff";
    return has_at(bytes, size, 0, "RIFF") && has_at(bytes, size, 8, "WEBP") ? "webp" : NULL;
}

static Decoding decode_with_ffmpeg(const uint8_t *bytes, size_t size, int channels, Image *image,
                                   Error *error) {
    Image rgb = {0};
    bool ok = ffmpeg_decode_still(bytes, size, ffmpeg_codec(bytes, size), &rgb, error) &&
              image_convert(&rgb, channels, image, error);
    image_free(&rgb);
    return ok ? DECODE_CLEAN : DECODE_FAILED;
}

static Decoding decode_bytes(const uint8_t *bytes, size_t size, int channels, Image *image,
                             Error *error) {
    bool is_jpeg = size > 2 && memcmp(bytes, "\xff\xd8", 2) == 0;
    Decoding result =
        (is_jpeg                     ? jpeg_decode
         : ffmpeg_codec(bytes, size) ? decode_with_ffmpeg
                                     : decode_with_stb)(bytes, size, channels, image, error);
    if (result != DECODE_FAILED && !turn_upright(image, exif_orientation(bytes, size), error))
        return DECODE_FAILED;
    return result;
}

Decoding image_decode(const char *path, int channels, Image *image, Error *error) {
    *image = (Image){0};
    if (channels != 1 && channels != 3) {
        error_set(error, ERROR_GENERAL, "%s: the cfg has channels=%d, but pictures give 1 or 3",
                  path, channels);
        return DECODE_FAILED;
    }
    size_t size;
    char *bytes = file_read(path, MAX_PICTURE_FILE_BYTES, &size, error);
    if (!bytes)
        return DECODE_FAILED;
    Decoding result = decode_bytes((const uint8_t *)bytes, size, channels, image, error);
    free(bytes);
    if (result == DECODE_FAILED)
        image_free(image);
    if (result != DECODE_CLEAN)
        error_prepend(error, "%s: ", path);
    return result;
}

bool image_load(const char *path, int channels, Image *image, Error *error) {
    Decoding result = image_decode(path, channels, image, error);
    if (result == DECODE_DAMAGED)
        warning("%s", error->message);
    return result != DECODE_FAILED;
}
