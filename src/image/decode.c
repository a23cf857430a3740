#include "image/decode.h"

#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"
#include "image/exif.h"
#include "image/jpeg.h"
#include "image/pnm.h"
#include "image/video.h"

enum { MAX_PICTURE_FILE_BYTES = 1 << 30 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Encoded;

// stb_image takes missing bytes for zeros, so nn watches what it asks for.
typedef struct {
    Encoded file;
    size_t position;
    bool ran_out;
} Reader;

static int is_at_end(void *context) {
    const Reader *reader = context;
    return reader->position >= reader->file.size;
}

static int read_bytes(void *context, char *bytes, int size) {
    Reader *reader = context;
    reader->ran_out |= is_at_end(reader);
    if (is_at_end(reader))
        return 0;
    int count = min_int(size, (int)(reader->file.size - reader->position));
    memcpy(bytes, reader->file.bytes + reader->position, (size_t)count);
    reader->position += (size_t)count;
    return count;
}

static void skip_bytes(void *context, int count) {
    ((Reader *)context)->position += (size_t)count;
}

static bool decode_with_stb(Encoded file, int channels, Image *image, Error *error) {
    int width, height, stored_channels;
    if (stbi_info_from_memory(file.bytes, (int)file.size, &width, &height, &stored_channels) &&
        !check_picture_size(width, abs(height), error))
        return false;
    Reader reader = {.file = file};
    const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    uint8_t *pixels =
        stbi_load_from_callbacks(&callbacks, &reader, &width, &height, &stored_channels, channels);
    *image = (Image){pixels, width, height, channels};
    if (reader.ran_out)
        return FAIL(error, "the file is cut short");
    if (!pixels && strcmp(stbi_failure_reason(), "too large") == 0)
        return FAIL(error, "it is over the limit of %d million pixels",
                    MAX_PICTURE_PIXELS / 1000000);
    return pixels || FAIL(error, "the file is damaged: %s", stbi_failure_reason());
}

static bool has_at(Encoded file, size_t offset, const char *mark, size_t length) {
    return file.size >= offset + length && memcmp(file.bytes + offset, mark, length) == 0;
}

#define STARTS_WITH(file, mark) has_at(file, 0, mark, sizeof(mark) - 1)

// ffmpeg would make these black, and not say so.
static bool check_tiff_is_plain(Encoded file, Error *error) {
    enum { COMPRESSION_TAG = 0x103, TILE_WIDTH_TAG = 0x142, OLD_JPEG = 6, JPEG = 7 };
    int compression = tiff_tag(file.bytes, file.size, COMPRESSION_TAG);
    if (compression == OLD_JPEG || compression == JPEG)
        return FAIL(error, "nn cannot read a TIFF with JPEG compression; save it as a JPEG or PNG");
    return tiff_tag(file.bytes, file.size, TILE_WIDTH_TAG) == 0 ||
           FAIL(error,
                "nn cannot read a TIFF that is stored in tiles; save it in strips, or as a PNG");
}

// With a header of 40 bytes, or one of the later and longer ones.
static bool is_run_length_bmp(Encoded file) {
    return STARTS_WITH(file, "BM") && !has_at(file, 14, "\x0c", 1) &&
           (has_at(file, 30, "\1\0\0\0", 4) || has_at(file, 30, "\2\0\0\0", 4));
}

// `channels` is only a wish.
static bool decode_other_than_jpeg(Encoded file, int channels, Image *image, Error *error) {
    if (is_run_length_bmp(file))
        return ffmpeg_decode_still(file.bytes, file.size, "bmp", image, error);
    if (STARTS_WITH(file, "\x89PNG") || STARTS_WITH(file, "BM") || STARTS_WITH(file, "GIF8"))
        return decode_with_stb(file, channels, image, error);
    if (STARTS_WITH(file, "P5") || STARTS_WITH(file, "P6"))
        return pnm_decode(file.bytes, file.size, image, error);
    if (STARTS_WITH(file, "II*\0") || STARTS_WITH(file, "MM\0*"))
        return check_tiff_is_plain(file, error) &&
               ffmpeg_decode_still(file.bytes, file.size, "tiff", image, error);
    if (STARTS_WITH(file, "II+\0") || STARTS_WITH(file, "MM\0+"))
        return FAIL(error, "nn cannot read BigTIFF; save it as a plain TIFF, a JPEG or a PNG");
    if (STARTS_WITH(file, "RIFF") && has_at(file, 8, "WEBP", 4))
        return ffmpeg_decode_still(file.bytes, file.size, "webp", image, error);
    return FAIL(error, file.size ? "it is not a picture that nn reads: JPEG, PNG, BMP, GIF, binary "
                                   "PGM or PPM, TIFF or WebP"
                                 : "the file is empty");
}

static bool set_channels(Image *image, int channels, Error *error) {
    if (image->channels == channels)
        return true;
    Image stored = *image;
    bool ok = image_convert(&stored, channels, image, error);
    image_free(&stored);
    return ok;
}

static Decoding decode_bytes(Encoded file, int channels, Image *image, Error *error) {
    Decoding result = DECODE_FAILED;
    if (STARTS_WITH(file, "\xff\xd8"))
        result = jpeg_decode(file.bytes, file.size, channels, image, error);
    else if (decode_other_than_jpeg(file, channels, image, error))
        result = DECODE_CLEAN;
    bool ok = result != DECODE_FAILED && set_channels(image, channels, error) &&
              turn_upright(image, exif_orientation(file.bytes, file.size), error);
    return ok ? result : DECODE_FAILED;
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
    Decoding result = decode_bytes((Encoded){(const uint8_t *)bytes, size}, channels, image, error);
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
