#include "image/tiff_decode.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "image/deep_image.h"
#include "image/exif.h"
#include "image/tiff_file.h"

enum { MAX_BLOCK_BYTES = 1 << 30, MAX_COUNTED_PAGES = 10000 };

typedef struct {
    TIFF *tiff;
    int width, height;
    uint16_t bits, samples, sample_format, photometric, planar, orientation;
    int channels;                  // that nn takes
    int block_width, block_height; // of a tile or a strip
    size_t row_bytes;              // of a block
} Page;

static int size_field(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    libtiff.GetFieldDefaulted(tiff, tag, &value);
    return value > INT32_MAX ? INT32_MAX : (int)value;
}

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t fallback) {
    libtiff.GetFieldDefaulted(tiff, tag, &fallback);
    return fallback;
}

static Page describe_page(TIFF *tiff) {
    Page page = {.tiff = tiff,
                 .width = size_field(tiff, TIFFTAG_IMAGEWIDTH),
                 .height = size_field(tiff, TIFFTAG_IMAGELENGTH),
                 .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1),
                 .samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
                 .sample_format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
                 .photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
                 .planar = short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG),
                 .orientation = short_field(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT)};
    bool is_tiled = libtiff.IsTiled(tiff);
    // Tools for maps and microscopes mark three colour bands as grey with two extra samples.
    page.channels = page.samples >= 3 ? 3 : 1;
    page.block_width = is_tiled ? size_field(tiff, TIFFTAG_TILEWIDTH) : page.width;
    page.block_height = is_tiled ? size_field(tiff, TIFFTAG_TILELENGTH)
                                 : min_int(size_field(tiff, TIFFTAG_ROWSPERSTRIP), page.height);
    page.row_bytes = (size_t)(is_tiled ? libtiff.TileRowSize(tiff) : libtiff.ScanlineSize(tiff));
    return page;
}

static float half_to_float(uint32_t half) {
    int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
    float size = exponent == 31 ? NAN
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return half >> 15 ? -size : size;
}

// libtiff puts samples of whole bytes in the host's order, which is little-endian. Others are
// packed from the high bit down.
static float sample_at(const Page *page, const uint8_t *row, size_t index) {
    union {
        uint64_t whole;
        float single;
        double twice;
    } value = {0};
    if (page->bits % 8 == 0)
        memcpy(&value, row + index * (page->bits / 8), page->bits / 8);
    else
        for (size_t bit = index * page->bits; bit < (index + 1) * page->bits; bit++)
            value.whole = value.whole << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    if (page->sample_format == SAMPLEFORMAT_IEEEFP)
        return page->bits == 16   ? half_to_float((uint32_t)value.whole)
               : page->bits == 32 ? value.single
                                  : (float)value.twice;
    bool is_negative = page->sample_format == SAMPLEFORMAT_INT && value.whole >> (page->bits - 1);
    return (float)((double)value.whole - (is_negative ? ldexp(1, page->bits) : 0));
}

static bool check_samples(const Page *page, Error *error) {
    bool is_known =
        page->sample_format == SAMPLEFORMAT_IEEEFP
            ? page->bits == 16 || page->bits == 32 || page->bits == 64
            : page->sample_format < SAMPLEFORMAT_COMPLEXINT && page->bits >= 1 && page->bits <= 32;
    if (!is_known)
        return FAIL(error,
                    "nn cannot read the TIFF's samples (%d bits, sample format %d); save it "
                    "with 8 or 16 bits",
                    page->bits, page->sample_format);
    return (page->block_width > 0 && page->block_height > 0 && page->row_bytes > 0 &&
            page->row_bytes <= (size_t)(MAX_BLOCK_BYTES / page->block_height)) ||
           FAIL(error, "a strip or tile of the TIFF is empty or over the limit of %d MiB",
                MAX_BLOCK_BYTES >> 20);
}

// Exactly one of `bytes` and `floats` is set.
typedef struct {
    uint8_t *bytes;
    float *floats;
} Samples;

static bool read_block(const Page *page, int left, int top, int plane, uint8_t *block, Samples to) {
    TIFF *tiff = page->tiff;
    int rows = min_int(page->block_height, page->height - top);
    int columns = min_int(page->block_width, page->width - left);
    tmsize_t size = (tmsize_t)(page->row_bytes * page->block_height);
    tmsize_t read =
        libtiff.IsTiled(tiff)
            ? libtiff.ReadEncodedTile(tiff, libtiff.ComputeTile(tiff, left, top, 0, plane), block,
                                      size)
            : libtiff.ReadEncodedStrip(tiff, libtiff.ComputeStrip(tiff, top, plane), block, size);
    if (read < (tmsize_t)(page->row_bytes * rows))
        return false;
    bool is_planar = page->planar == PLANARCONFIG_SEPARATE;
    size_t stride = is_planar ? 1 : page->samples;
    for (int y = 0; y < rows; y++) {
        const uint8_t *row = block + y * page->row_bytes;
        size_t at = ((size_t)(top + y) * page->width + left) * page->channels + plane;
        for (int x = 0; x < columns; x++, at += page->channels) {
            for (int c = 0; c < (is_planar ? 1 : page->channels); c++) {
                if (to.bytes)
                    to.bytes[at + c] = row[x * stride + c];
                else
                    to.floats[at + c] = sample_at(page, row, x * stride + c);
            }
        }
    }
    return true;
}

static bool read_samples(const Page *page, Samples to, Error *error) {
    uint8_t *block = try_alloc(page->row_bytes * page->block_height, error);
    bool ok = block != NULL;
    int planes = page->planar == PLANARCONFIG_SEPARATE ? page->channels : 1;
    for (int plane = 0; plane < planes; plane++)
        for (int64_t top = 0; ok && top < page->height; top += page->block_height)
            for (int64_t left = 0; ok && left < page->width; left += page->block_width)
                ok = read_block(page, (int)left, (int)top, plane, block, to) || tiff_fail(error);
    free(block);
    return ok;
}

static Decoding read_deep(const Page *page, Image *image, Error *error) {
    float levels = ldexpf(1, page->bits), low = 0, high = levels - 1;
    uint16_t stated = 0;
    if (page->sample_format == SAMPLEFORMAT_IEEEFP)
        high = 1;
    else if (page->sample_format == SAMPLEFORMAT_INT)
        low = -levels / 2, high = levels / 2 - 1;
    else if (page->bits <= 16 && libtiff.GetField(page->tiff, TIFFTAG_MAXSAMPLEVALUE, &stated) &&
             stated)
        high = stated;
    bool is_negative = page->photometric == PHOTOMETRIC_MINISWHITE;
    DeepImage deep = {NULL,
                      page->width,
                      page->height,
                      page->channels,
                      .black = is_negative ? high : low,
                      .white = is_negative ? low : high};
    bool ok = deep_image_allocate(&deep, error) &&
              read_samples(page, (Samples){.floats = deep.samples}, error);
    Decoding result = ok ? deep_image_narrow(&deep, image, error) : DECODE_FAILED;
    free(deep.samples);
    return result;
}

// Palettes, inks, YCbCr, Lab and faxes are libtiff's to convert.
static bool read_converted(const Page *page, Image *image, Error *error) {
    size_t count = (size_t)page->width * page->height;
    uint32_t *pixels = try_alloc(count * sizeof *pixels, error);
    bool ok = pixels && image_create(image, page->width, page->height, 3, error) &&
              (libtiff.ReadRGBAImageOriented(page->tiff, page->width, page->height, pixels,
                                             page->orientation, true) ||
               tiff_fail(error));
    for (size_t i = 0; ok && i < count; i++) {
        image->pixels[3 * i] = TIFFGetR(pixels[i]);
        image->pixels[3 * i + 1] = TIFFGetG(pixels[i]);
        image->pixels[3 * i + 2] = TIFFGetB(pixels[i]);
    }
    free(pixels);
    return ok;
}

// libtiff's own conversion takes few kinds of sample, and multiplies colours by alpha.
static Decoding read_page(const Page *page, Image *image, Error *error) {
    if (!check_picture_size(page->width, page->height, error))
        return DECODE_FAILED;
    if (page->photometric > PHOTOMETRIC_RGB || page->bits == 1)
        return read_converted(page, image, error) ? DECODE_CLEAN : DECODE_FAILED;
    if (!check_samples(page, error))
        return DECODE_FAILED;
    if (page->bits != 8 || page->sample_format != SAMPLEFORMAT_UINT)
        return read_deep(page, image, error);
    if (!image_create(image, page->width, page->height, page->channels, error) ||
        !read_samples(page, (Samples){.bytes = image->pixels}, error))
        return DECODE_FAILED;
    for (size_t i = 0; page->photometric == PHOTOMETRIC_MINISWHITE && i < image_bytes(image); i++)
        image->pixels[i] ^= 255;
    return DECODE_CLEAN;
}

// Thumbnails, the levels of a pyramid and masks are no pages.
static int count_pages(TIFF *tiff) {
    int pages = 1;
    for (int i = 1; i < MAX_COUNTED_PAGES && libtiff.ReadDirectory(tiff); i++)
        pages += !(size_field(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
    return pages;
}

Decoding tiff_decode(const uint8_t *bytes, size_t size, Image *image, Error *error) {
    TiffBytes file = {bytes, size, 0};
    TIFF *tiff = tiff_open(&file, error);
    if (!tiff)
        return DECODE_FAILED;
    Page page = describe_page(tiff);
    Decoding result = read_page(&page, image, error);
    int pages = result == DECODE_FAILED ? 0 : count_pages(tiff);
    libtiff.Close(tiff);
    if (result == DECODE_FAILED || !turn_upright(image, page.orientation, error))
        return DECODE_FAILED;
    if (pages == 1)
        return result;
    if (result == DECODE_CLEAN)
        error_set(error, ERROR_GENERAL, "%s", "");
    error_append(error,
                 "%sit has %d pages, and nn reads the first; tiffsplit gives a file for each",
                 *error->message ? "; " : "", pages);
    return DECODE_DAMAGED;
}
