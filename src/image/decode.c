#include "image/decode.h"

#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"
#include "image/av_picture.h"
#include "image/deep_image.h"
#include "image/exif.h"
#include "image/jpeg.h"
#include "image/pnm.h"
#include "image/tiff_decode.h"
#include "image/webp.h"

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

// With `is_deep` the image's samples have 16 bits.
static bool decode_with_stb(Encoded file, int channels, bool is_deep, Image *image, Error *error) {
    int width, height, stored_channels;
    if (stbi_info_from_memory(file.bytes, (int)file.size, &width, &height, &stored_channels) &&
        !check_picture_size(width, abs(height), error))
        return false;
    Reader reader = {.file = file};
    const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    void *pixels = is_deep ? (void *)stbi_load_16_from_callbacks(
                                 &callbacks, &reader, &width, &height, &stored_channels, channels)
                           : stbi_load_from_callbacks(&callbacks, &reader, &width, &height,
                                                      &stored_channels, channels);
    *image = (Image){pixels, width, height, channels};
    if (reader.ran_out)
        return FAIL(error, "the file is cut short");
    if (!pixels && strcmp(stbi_failure_reason(), "too large") == 0)
        return FAIL(error, "it is over the limit of %d million pixels",
                    MAX_PICTURE_PIXELS / 1000000);
    return pixels || FAIL(error, "the file is damaged: %s", stbi_failure_reason());
}

static Decoding decode_deep_png(Encoded file, int channels, Image *image, Error *error) {
    Image wide = {0};
    bool ok = decode_with_stb(file, channels, true, &wide, error);
    DeepImage deep = {NULL, wide.width, wide.height, channels, .white = UINT16_MAX};
    ok = ok && deep_image_allocate(&deep, error);
    for (size_t i = 0; ok && i < image_bytes(&wide); i++)
        deep.samples[i] = ((const uint16_t *)wide.pixels)[i];
    image_free(&wide);
    Decoding result = ok ? deep_image_narrow(&deep, image, error) : DECODE_FAILED;
    free(deep.samples);
    return result;
}

static bool has_at(Encoded file, size_t offset, const char *mark, size_t length) {
    return file.size >= offset + length && memcmp(file.bytes + offset, mark, length) == 0;
}

#define STARTS_WITH(file, mark) has_at(file, 0, mark, sizeof(mark) - 1)

// With a header of 40 bytes, or one of the later and longer ones.
static bool is_run_length_bmp(Encoded file) {
    return STARTS_WITH(file, "BM") && !has_at(file, 14, "\x0c", 1) &&
           (has_at(file, 30, "\1\0\0\0", 4) || has_at(file, 30, "\2\0\0\0", 4));
}

static bool is_tiff(Encoded file) {
    return STARTS_WITH(file, "II*\0") || STARTS_WITH(file, "MM\0*") || STARTS_WITH(file, "II+\0") ||
           STARTS_WITH(file, "MM\0+");
}

static Decoding clean_if(bool ok) {
    return ok ? DECODE_CLEAN : DECODE_FAILED;
}

// `channels` is only a wish.
static Decoding decode_by_format(Encoded file, int channels, Image *image, Error *error) {
    if (STARTS_WITH(file, "\xff\xd8"))
        return jpeg_decode(file.bytes, file.size, channels, image, error);
    if (is_run_length_bmp(file))
        return clean_if(run_length_bmp_decode(file.bytes, file.size, image, error));
    if (STARTS_WITH(file, "\x89PNG") && stbi_is_16_bit_from_memory(file.bytes, (int)file.size))
        return decode_deep_png(file, channels, image, error);
    if (STARTS_WITH(file, "\x89PNG") || STARTS_WITH(file, "BM") || STARTS_WITH(file, "GIF8"))
        return clean_if(decode_with_stb(file, channels, false, image, error));
    if (STARTS_WITH(file, "P5") || STARTS_WITH(file, "P6"))
        return pnm_decode(file.bytes, file.size, image, error);
    if (is_tiff(file))
        return tiff_decode(file.bytes, file.size, image, error);
    if (STARTS_WITH(file, "RIFF") && has_at(file, 8, "WEBP", 4))
        return clean_if(webp_decode(file.bytes, file.size, image, error));
    error_set(error, ERROR_GENERAL,
              file.size ? "it is not a picture that nn reads: JPEG, PNG, BMP, GIF, binary PGM or "
                          "PPM, TIFF or WebP"
                        : "the file is empty");
    return DECODE_FAILED;
}

static bool set_channels(Image *image, int channels, Error *error) {
    if (image->channels == channels)
        return true;
    Image stored = *image;
    bool ok = image_convert(&stored, channels, image, error);
    image_free(&stored);
    return ok;
}

bool picture_file_read(PictureFile *file, const char *path, Error *error) {
    *file = (PictureFile){.path = path};
    file->bytes = (uint8_t *)file_read(path, MAX_PICTURE_FILE_BYTES, &file->size, error);
    return file->bytes != NULL;
}

Decoding image_decode_file(PictureFile file, int channels, Image *image, Error *error) {
    *image = (Image){0};
    Decoding result = DECODE_FAILED;
    if (channels == 1 || channels == 3)
        result = decode_by_format((Encoded){file.bytes, file.size}, channels, image, error);
    else
        error_set(error, ERROR_GENERAL, "the cfg has channels=%d, but pictures give 1 or 3",
                  channels);
    if (result == DECODE_FAILED || !set_channels(image, channels, error) ||
        !turn_upright(image, exif_orientation(file.bytes, file.size), error)) {
        result = DECODE_FAILED;
        image_free(image);
    }
    if (result != DECODE_CLEAN)
        error_prepend(error, "%s: ", file.path);
    return result;
}

Decoding image_decode(const char *path, int channels, Image *image, Error *error) {
    *image = (Image){0};
    PictureFile file;
    if (!picture_file_read(&file, path, error))
        return DECODE_FAILED;
    Decoding result = image_decode_file(file, channels, image, error);
    free(file.bytes);
    return result;
}

bool image_load(const char *path, int channels, Image *image, Error *error) {
    Decoding result = image_decode(path, channels, image, error);
    if (result == DECODE_DAMAGED)
        warning("%s", error->message);
    return result != DECODE_FAILED;
}
