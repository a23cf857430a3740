// Pictures as people have them.
#include <stdio.h>
// jpeglib.h needs FILE first.
#include <jpeglib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "image/decode.h"
#include "image/encode.h"
#include "support/records.h"

enum { WIDTH = 32, HEIGHT = 16 };

// Smooth, so that lossy formats keep it, and unlike itself however it is turned.
static Image gradient(void) {
    Image image = {scratch((size_t)WIDTH * HEIGHT, 3), WIDTH, HEIGHT, 3};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            memcpy(image_at(&image, x, y), (uint8_t[]){40 + 4 * x, 60 + 6 * y, 90}, 3);
    return image;
}

static void check_decodes_to(const char *path, Image expected, int tolerance) {
    set_case("%s", path);
    Image image;
    MUST(image_decode(path, expected.channels, &image, &failure) == DECODE_CLEAN);
    CHECK(image.width == expected.width && image.height == expected.height);
    for (size_t i = 0; i < image_bytes(&image); i++)
        CHECK_NEAR(image.pixels[i], expected.pixels[i], tolerance);
    image_free(&image);
}

static const char *refusal_of(const char *path) {
    Image image;
    CHECK(image_decode(path, 3, &image, &failure) == DECODE_FAILED);
    CHECK_CONTAINS(failure.message, path);
    return failure.message;
}

static Image grey_of(Image image, int channels) {
    Image grey = {scratch((size_t)image.width * image.height, (size_t)channels), image.width,
                  image.height, channels};
    for (size_t i = 0; i < image_bytes(&grey); i++) {
        const uint8_t *rgb = image.pixels + i / (size_t)channels * 3;
        grey.pixels[i] = (uint8_t)(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]);
    }
    return grey;
}

TEST(grey_16_bit_or_alpha_images_convert_to_the_cfgs_channels) {
    Image colour = gradient();
    MUST(image_save(&colour, "source.png", &failure));
    FFMPEG("-i", "source.png", "-pix_fmt", "rgba", "alpha.png", "-pix_fmt", "rgb48be", "deep.png",
           "-pix_fmt", "rgb48be", "deep.ppm", "-pix_fmt", "rgb48le", "deep.tif", "plain.bmp",
           "-lossless", "1", "plain.webp", "-pix_fmt", "gray", "grey.png", "-pix_fmt", "gray16be",
           "grey16.png", "-pix_fmt", "gray16be", "grey16.pgm", "-pix_fmt", "ya8", "grey_alpha.png",
           "-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse", "palette.png");
    const char *const coloured[] = {"alpha.png", "deep.png",  "deep.ppm",
                                    "deep.tif",  "plain.bmp", "plain.webp"};
    for (int i = 0; i < COUNT_OF(coloured); i++) {
        check_decodes_to(coloured[i], colour, 3);
        check_decodes_to(coloured[i], grey_of(colour, 1), 3);
    }
    const char *const grey[] = {"grey.png", "grey16.png", "grey16.pgm", "grey_alpha.png"};
    for (int i = 0; i < COUNT_OF(grey); i++)
        check_decodes_to(grey[i], grey_of(colour, 3), 2);
    check_decodes_to("palette.png", colour, 12);
}

TEST(a_pgm_is_scaled_by_its_own_white) {
    write_text("levels.pgm", "P5 # made by hand\n2 1\n4\n\x01\x04");
    check_decodes_to("levels.pgm", (Image){(uint8_t[]){64, 255}, 2, 1, 1}, 0);
}

typedef struct {
    bool progressive;
    int orientation; // 0 for no EXIF
} JpegStyle;

static const char *write_jpeg(const char *path, Image image, JpegStyle style) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    FILE *stream = fopen(path, "wb");
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, stream);
    encoder.image_width = (JDIMENSION)image.width;
    encoder.image_height = (JDIMENSION)image.height;
    encoder.input_components = image.channels;
    encoder.in_color_space = image.channels == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, 100, TRUE);
    if (style.progressive)
        jpeg_simple_progression(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0";
    exif[25] = (uint8_t)style.orientation;
    if (style.orientation)
        jpeg_write_marker(&encoder, JPEG_APP0 + 1, exif, sizeof exif);
    for (int y = 0; y < image.height; y++)
        jpeg_write_scanlines(&encoder, (JSAMPROW[]){image_at(&image, 0, y)}, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    fclose(stream);
    return path;
}

TEST(progressive_and_cmyk_jpegs_decode_under_any_extension) {
    Image rgb = gradient(), inks = {scratch((size_t)WIDTH * HEIGHT, 4), WIDTH, HEIGHT, 4};
    check_decodes_to(write_jpeg("lie.PNG", rgb, (JpegStyle){.progressive = true}), rgb, 6);
    for (size_t i = 0; i < image_bytes(&inks); i++) // inverted, as Adobe stores them
        inks.pixels[i] = i % 4 == 3 ? 204 : (uint8_t)(rgb.pixels[i / 4 * 3 + i % 4] * 255 / 204);
    check_decodes_to(write_jpeg("cmyk.jpg", inks, (JpegStyle){0}), rgb, 3);
}

TEST(phone_photos_with_exif_rotation_come_out_upright) {
    // Where EXIF says that the stored first row and first column lie.
    static const char *const sides[] = {"TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    Image upright = gradient();
    for (int i = 0; i < COUNT_OF(sides); i++) {
        bool sideways = strchr("LR", sides[i][0]);
        Image stored = {scratch(image_bytes(&upright), 1), sideways ? HEIGHT : WIDTH,
                        sideways ? WIDTH : HEIGHT, 3};
        for (int y = 0; y < HEIGHT; y++) {
            for (int x = 0; x < WIDTH; x++) {
                const int distance[] = {
                    ['T'] = y, ['B'] = HEIGHT - 1 - y, ['L'] = x, ['R'] = WIDTH - 1 - x};
                memcpy(image_at(&stored, distance[(int)sides[i][1]], distance[(int)sides[i][0]]),
                       image_at(&upright, x, y), 3);
            }
        }
        check_decodes_to(
            write_jpeg(text_of("%d.jpg", i + 1), stored, (JpegStyle){.orientation = i + 1}),
            upright, 6);
    }
}

// The photo has nothing that the model knows, so the threshold is low.
TEST(one_real_photo_in_four_orientations_gives_the_same_objects) {
    Outcome outcome = NN("detect", shared_path("models/yolo-fastest-1.1.cfg"),
                         shared_path("models/yolo-fastest-1.1.weights"), shared_path("images/exif"),
                         "--format", "jsonl", "--thresh", "0.05", "--device", "cpu");
    Records records = parse_records(CHECK_STATUS(outcome, 0).out);
    CHECK(records.count == 4 && records.items[0].count > 0);
    const FoundObject *surest = &records.items[0].objects[0];
    for (const Record *record = records.items; record < records.items + records.count; record++) {
        bool found = false;
        for (const FoundObject *at = record->objects; at < record->objects + record->count; at++)
            found |= at->class_id == surest->class_id && box_iou(at->box, surest->box) > 0.8;
        CHECK(found && record->width == records.items[0].width && record->width > record->height);
    }
}

static off_t size_of(const char *path) {
    size_t size;
    free(file_read(path, 1 << 20, &size, &failure));
    return (off_t)size;
}

TEST(damaged_jpegs_are_named_and_never_altered) {
    write_spot_model();
    off_t size = size_of(write_spot_picture("cut.jpg", 0)) - 20;
    CHECK(truncate("cut.jpg", size) == 0);
    Outcome outcome = CHECK_STATUS(NN(SPOT_JSONL, "cut.jpg"), 0);
    CHECK_CONTAINS(outcome.err, "warning: cut.jpg: the JPEG is damaged");
    CHECK(spotted_cell(&parse_records(outcome.out).items[0]) == 0 && size_of("cut.jpg") == size);
}

TEST(a_file_that_is_cut_short_or_no_picture_is_refused) {
    FFMPEG("-i", write_spot_picture("a.png", 5), "a.bmp", "a.gif", "a.ppm", "a.tif", "a.webp");
    const char *const paths[] = {"a.png", "a.bmp", "a.gif", "a.ppm", "a.tif", "a.webp"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        set_case("%s", paths[i]);
        CHECK(truncate(paths[i], size_of(paths[i]) - 30) == 0);
        refusal_of(paths[i]);
    }
    CHECK_CONTAINS(refusal_of(write_text("empty.jpg", "")), "is empty");
    CHECK_CONTAINS(refusal_of(write_text("page.jpg", "<html>404</html>")), "not a picture");
}

#define WRITE_BYTES(path, bytes) (MUST(file_write(path, bytes, sizeof(bytes), &failure)), path)

TEST(a_run_length_bmp_decodes) {
    const char *path =
        WRITE_BYTES("a.bmp", "BM\x3e\0\0\0\0\0\0\0\x3a\0\0\0"
                             "\x28\0\0\0\x04\0\0\0\x01\0\0\0\x01\0\x08\0\x01\0\0\0\x04\0\0\0"
                             "\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0"
                             "\x10\x20\x30\0" // the one colour, as blue, green, red
                             "\x04\0\0\x01"); // four of it, and the end
    Image image;
    MUST(image_load(path, 3, &image, &failure));
    CHECK(image.width == 4 && memcmp(image_at(&image, 3, 0), "\x30\x20\x10", 3) == 0);
    image_free(&image);
}

TEST(a_picture_past_the_limit_is_refused_from_its_header) {
    const char *const paths[] = {
        write_text("a.ppm", "P6 60000 60000 255\n"),
        WRITE_BYTES("a.png", "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\xf0\0\0\0\xf0\0\x08\x02\0\0\0CRC."),
        WRITE_BYTES("a.jpg", "\xff\xd8\xff\xc0\0\x0b\x08\xf0\0\xf0\0\x01\x01\x11\0"
                             "\xff\xda\0\x08\x01\x01\0\0\x3f\0")};
    for (int i = 0; i < COUNT_OF(paths); i++)
        CHECK_CONTAINS(refusal_of(paths[i]), "over the limit of 268 million pixels");
}
