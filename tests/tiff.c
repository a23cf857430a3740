// TIFF in its many layouts, and pictures with more than 8 bits a sample.
#include <dlfcn.h>
#include <string.h>
#include <tiffio.h>

#include "base/file.h"
#include "image/decode.h"
#include "support/test.h"

enum { WIDTH = 40, HEIGHT = 20, TILE = 16 };

typedef struct {
    int bits, format; // of a sample
    double black, white;
    int samples, photometric, compression, orientation, stated_white, pages;
    bool is_tiled, is_planar;
    const char *mode; // libtiff's: 8 is BigTIFF, and b big-endian
} Layout;

// nn-tests does not link libtiff, as nn does not.
static void *libtiff_symbol(const char *name) {
    void *library = dlopen("libtiff.so.6", RTLD_LAZY);
    void *address = dlsym(library ? library : dlopen("libtiff.so.5", RTLD_LAZY), name);
    CHECK(address);
    return address;
}

#define TIFF_CALL(name) ((__typeof__(TIFF##name) *)libtiff_symbol("TIFF" #name))

// From 0 to 1, and different in each channel.
static double brightness(int x, int y, int channel) {
    return channel == 1 ? y / (HEIGHT - 1.) : channel == 3 ? 0.2 : x / (WIDTH - 1.);
}

static void put_sample(const Layout *layout, uint8_t *row, int index, double share) {
    double value = layout->black + share * (layout->white - layout->black);
    int64_t whole = llround(value);
    if (layout->format == SAMPLEFORMAT_IEEEFP)
        ((float *)row)[index] = (float)value;
    else if (layout->bits % 8 == 0)
        memcpy(row + (size_t)index * (layout->bits / 8), &whole, (size_t)layout->bits / 8);
    else
        for (int i = 0, bit = index * layout->bits; i < layout->bits; i++, bit++)
            row[bit / 8] |= (whole >> (layout->bits - 1 - i) & 1) << (7 - bit % 8);
}

static void write_block(TIFF *tiff, const Layout *layout, int left, int top, int plane) {
    int width = layout->is_tiled ? TILE : WIDTH, samples = layout->is_planar ? 1 : layout->samples;
    int rows = layout->is_tiled ? TILE : min_int(TILE, HEIGHT - top);
    size_t row_bytes = (size_t)divide_up(width * samples * layout->bits, 8);
    uint8_t *block = scratch(row_bytes, (size_t)rows);
    for (int y = 0; y < rows; y++)
        for (int i = 0; i < width * samples; i++)
            put_sample(layout, block + y * row_bytes, i,
                       fmin(brightness(left + i / samples, top + y, plane + i % samples), 1));
    CHECK((layout->is_tiled
               ? TIFF_CALL(WriteTile)(tiff, block, left, top, 0, plane)
               : TIFF_CALL(WriteEncodedStrip)(tiff, TIFF_CALL(ComputeStrip)(tiff, top, plane),
                                              block, (tmsize_t)row_bytes * rows)) > 0);
}

static void write_page(TIFF *tiff, const Layout *layout) {
    const int tags[][2] = {{TIFFTAG_IMAGEWIDTH, WIDTH},
                           {TIFFTAG_IMAGELENGTH, HEIGHT},
                           {TIFFTAG_BITSPERSAMPLE, layout->bits},
                           {TIFFTAG_SAMPLEFORMAT, layout->format},
                           {TIFFTAG_SAMPLESPERPIXEL, layout->samples},
                           {TIFFTAG_PLANARCONFIG, 1 + layout->is_planar},
                           {TIFFTAG_COMPRESSION, layout->compression},
                           {TIFFTAG_ORIENTATION, layout->orientation},
                           {TIFFTAG_MAXSAMPLEVALUE, layout->stated_white},
                           {TIFFTAG_TILEWIDTH, layout->is_tiled * TILE},
                           {layout->is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, TILE}};
    for (int i = 0; i < COUNT_OF(tags); i++)
        CHECK(!tags[i][1] || TIFF_CALL(SetField)(tiff, tags[i][0], tags[i][1]));
    TIFF_CALL(SetField)(tiff, TIFFTAG_PHOTOMETRIC, layout->photometric);
    if (layout->photometric == PHOTOMETRIC_YCBCR)
        TIFF_CALL(SetField)(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    for (int plane = 0; plane < (layout->is_planar ? layout->samples : 1); plane++)
        for (int top = 0; top < HEIGHT; top += TILE)
            for (int left = 0; left < WIDTH; left += layout->is_tiled ? TILE : WIDTH)
                write_block(tiff, layout, left, top, plane);
    CHECK(TIFF_CALL(WriteDirectory)(tiff));
}

static void check_ramp(const char *path, Decoding expected, bool is_grey, bool is_turned,
                       int tolerance) {
    Image image;
    MUST(image_decode(path, 3, &image, &failure) == expected);
    CHECK(image.width == (is_turned ? HEIGHT : WIDTH) &&
          image.height == (is_turned ? WIDTH : HEIGHT));
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int c = 0; c < 3; c++)
                CHECK_NEAR(
                    (is_turned ? image_at(&image, HEIGHT - 1 - y, x) : image_at(&image, x, y))[c],
                    255 * brightness(x, y, is_grey ? 0 : c), tolerance);
    image_free(&image);
}

static void check_layout(Layout layout, Decoding expected) {
    set_case("%d bits, %g to %g, photometric %d", layout.bits, layout.black, layout.white,
             layout.photometric);
    TIFF *tiff = TIFF_CALL(Open)("a.tif", layout.mode ? layout.mode : "w");
    CHECK(tiff);
    for (int page = 0; page < max_int(layout.pages, 1); page++)
        write_page(tiff, &layout);
    TIFF_CALL(Close)(tiff);
    check_ramp("a.tif", expected, layout.samples < 3, layout.orientation == ORIENTATION_RIGHTTOP,
               layout.compression == COMPRESSION_JPEG ? 24 : 2);
}

#define GREY .samples = 1, .photometric = PHOTOMETRIC_MINISBLACK
#define COLOUR .samples = 3, .photometric = PHOTOMETRIC_RGB

TEST(every_layout_gives_the_same_picture) {
    const Layout layouts[] = {
        {8, SAMPLEFORMAT_UINT, 0, 255, COLOUR, .compression = COMPRESSION_LZW},
        {8, SAMPLEFORMAT_UINT, 0, 255, COLOUR, .is_tiled = true, .mode = "w8"},
        {8, SAMPLEFORMAT_UINT, 0, 255, COLOUR, .is_planar = true,
         .orientation = ORIENTATION_RIGHTTOP},
        {8, SAMPLEFORMAT_UINT, 0, 255, .samples = 4, .photometric = PHOTOMETRIC_RGB},
        {8, SAMPLEFORMAT_UINT, 0, 255, .samples = 3, .photometric = PHOTOMETRIC_YCBCR,
         .compression = COMPRESSION_JPEG, .is_tiled = true, .orientation = ORIENTATION_RIGHTTOP},
        {8, SAMPLEFORMAT_UINT, 255, 0, .samples = 1, .photometric = PHOTOMETRIC_MINISWHITE},
        {12, SAMPLEFORMAT_UINT, 4095, 0, .samples = 1, .photometric = PHOTOMETRIC_MINISWHITE},
        {16, SAMPLEFORMAT_UINT, 0, 65535, COLOUR, .is_tiled = true, .is_planar = true,
         .mode = "wb"},
        {16, SAMPLEFORMAT_UINT, 0, 4095, GREY, .stated_white = 4095},
        {16, SAMPLEFORMAT_INT, -32768, 32767, GREY},
        {32, SAMPLEFORMAT_IEEEFP, 0, 1, COLOUR, .compression = COMPRESSION_ADOBE_DEFLATE}};
    for (int i = 0; i < COUNT_OF(layouts); i++)
        check_layout(layouts[i], DECODE_CLEAN);
}

TEST(samples_that_would_be_flat_are_stretched_with_a_warning) {
    check_layout((Layout){16, SAMPLEFORMAT_UINT, 29000, 31000, GREY}, DECODE_DAMAGED);
    check_layout((Layout){32, SAMPLEFORMAT_IEEEFP, -40, 255, GREY}, DECODE_DAMAGED);
    CHECK_CONTAINS(failure.message, "a.tif: its samples run from -40 to 255");

    char bytes[32 + 2 * WIDTH * HEIGHT],
        *at = bytes + sprintf(bytes, "P5 %d %d 65535\n", WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        int count = 7400 + 20 * (i % WIDTH);
        *at++ = (char)(count >> 8);
        *at++ = (char)count;
    }
    MUST(file_write("thermal.pgm", bytes, (size_t)(at - bytes), &failure));
    check_ramp("thermal.pgm", DECODE_DAMAGED, true, false, 2);
}

TEST(further_pages_get_a_warning) {
    check_layout((Layout){8, SAMPLEFORMAT_UINT, 0, 255, GREY, .pages = 3}, DECODE_DAMAGED);
    CHECK_CONTAINS(failure.message, "a.tif: it has 3 pages");
}
