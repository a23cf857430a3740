#include "image/exif.h"

#include <string.h>

#include "image/picture.h"

enum { UPRIGHT = 1, ORIENTATION_TAG = 0x112, TIFF_ENTRY_BYTES = 12 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool little_endian;
} Block;

// Zero past the end.
static size_t number_at(Block block, size_t offset, int bytes) {
    size_t value = 0;
    for (int i = 0; i < bytes && offset + bytes <= block.size; i++)
        value = value << 8 | block.bytes[offset + (block.little_endian ? bytes - 1 - i : i)];
    return value;
}

static bool has_text(Block block, size_t offset, const char *text) {
    return offset + strlen(text) <= block.size &&
           memcmp(block.bytes + offset, text, strlen(text)) == 0;
}

// A whole number from the first directory of a TIFF block, or 0.
static int tiff_tag(const uint8_t *bytes, size_t size, int tag) {
    Block tiff = {bytes, size, false};
    tiff.little_endian = has_text(tiff, 0, "II");
    if (!tiff.little_endian && !has_text(tiff, 0, "MM"))
        return 0;
    size_t directory = number_at(tiff, 4, 4), count = number_at(tiff, directory, 2);
    enum { TYPE_32_BITS = 4 };
    for (size_t i = 0; i < count; i++) {
        size_t entry = directory + 2 + i * TIFF_ENTRY_BYTES;
        if (number_at(tiff, entry, 2) == (size_t)tag)
            return (int)number_at(tiff, entry + 8,
                                  number_at(tiff, entry + 2, 2) == TYPE_32_BITS ? 4 : 2);
    }
    return 0;
}

// EXIF data is a TIFF header and directory, sometimes behind a label.
static int orientation_at(Block file, size_t start) {
    start += has_text(file, start, "Exif") ? 6 : 0;
    int value =
        start < file.size ? tiff_tag(file.bytes + start, file.size - start, ORIENTATION_TAG) : 0;
    return value >= 1 && value <= 8 ? value : UPRIGHT;
}

static int jpeg_orientation(Block file) {
    enum { APP1 = 0xffe1, START_OF_SCAN = 0xffda, FILLER = 0xffff };
    for (size_t at = 2; number_at(file, at, 1) == 0xff;) {
        size_t marker = number_at(file, at, 2);
        if (marker == START_OF_SCAN)
            break;
        if (marker == APP1 && has_text(file, at + 4, "Exif"))
            return orientation_at(file, at + 4);
        at += marker == FILLER ? 1 : 2 + number_at(file, at + 2, 2);
    }
    return UPRIGHT;
}

static int png_orientation(Block file) {
    for (size_t at = 8; at < file.size; at += 12 + number_at(file, at, 4))
        if (has_text(file, at + 4, "eXIf"))
            return orientation_at(file, at + 8);
    return UPRIGHT;
}

static int webp_orientation(Block file) {
    file.little_endian = true;
    for (size_t at = 12; at < file.size; at += 8 + (number_at(file, at + 4, 4) + 1) / 2 * 2)
        if (has_text(file, at, "EXIF"))
            return orientation_at(file, at + 8);
    return UPRIGHT;
}

int exif_orientation(const uint8_t *bytes, size_t size) {
    Block file = {bytes, size, false};
    if (has_text(file, 0, "\xff\xd8"))
        return jpeg_orientation(file);
    if (has_text(file, 1, "PNG"))
        return png_orientation(file);
    return has_text(file, 8, "WEBP") ? webp_orientation(file) : UPRIGHT;
}

bool turn_upright(Image *image, int orientation, Error *error) {
    if (orientation == UPRIGHT)
        return true;
    Picture stored = picture_of(image);
    picture_turn(&stored, orientation);
    Image upright;
    if (!picture_to_image(&stored, image->channels, &upright, error))
        return false;
    image_free(image);
    *image = upright;
    return true;
}
