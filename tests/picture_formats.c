// Pictures in every layout: their colours, their turns, and the fast resizes against plain C.
#include "base/random.h"
#include "cpu/device.h"
#include "runtime/device.h"
#include "support/test.h"

static void check_colour(int matrix, bool is_full_range, const uint8_t *yuv, const uint8_t *rgb) {
    Picture picture = {.width = 1,
                       .height = 1,
                       .planes = {{yuv, 1, 1}, {yuv + 1, 1, 1}, {yuv + 2, 1, 1}},
                       .matrix = yuv_matrix(matrix, is_full_range)};
    int bytes[3];
    read_pixel(&picture, 3, 0, 0, bytes);
    for (int c = 0; c < 3; c++)
        CHECK_NEAR(bytes[c], rgb[c], 1);
}

// The 75 % colour bars of BT.601 and BT.709, and JFIF's primaries.
TEST(yuv_has_the_colours_of_its_matrix_and_range) {
    check_colour(MATRIX_BT601, false, (uint8_t[]){162, 44, 142}, (uint8_t[]){191, 191, 0});
    check_colour(MATRIX_UNSPECIFIED, false, (uint8_t[]){65, 100, 212}, (uint8_t[]){191, 0, 0});
    check_colour(MATRIX_BT709, false, (uint8_t[]){51, 109, 212}, (uint8_t[]){191, 0, 0});
    check_colour(MATRIX_BT709, false, (uint8_t[]){145, 147, 44}, (uint8_t[]){0, 191, 191});
    check_colour(MATRIX_BT709, false, (uint8_t[]){255, 128, 128}, (uint8_t[]){255, 255, 255});
    check_colour(MATRIX_BT601, true, (uint8_t[]){29, 255, 107}, (uint8_t[]){0, 0, 255});
}

// Its samples are random bytes, in memory of exactly the size that it claims.
static Picture random_picture(Random *random, uint8_t **memory) {
    static const int widths[] = {1, 2, 11, 17, 40}, heights[] = {1, 5, 12, 33},
                     kinds[] = {0, 0, 1, 3};
    Picture picture = {.width = widths[random_below(random, COUNT_OF(widths))],
                       .height = heights[random_below(random, COUNT_OF(heights))],
                       .channels = kinds[random_below(random, COUNT_OF(kinds))],
                       .matrix = yuv_matrix(random_below(random, 10), random_below(random, 2))};
    int step = picture.channels;
    if (!picture.channels) {
        picture.chroma_shift_x = random_below(random, 2);
        picture.chroma_shift_y = random_below(random, 2);
        picture.interleaves_chroma = random_below(random, 2);
        picture.interpolates_chroma = random_below(random, 4) == 0;
        picture.excess_bits = random_below(random, 4) ? 0 : 8;
        picture.skipped_x = random_below(random, 1 << picture.chroma_shift_x);
        picture.skipped_y = random_below(random, 1 << picture.chroma_shift_y);
        step = picture.excess_bits ? 2 : 1;
    }
    for (int i = 0; i < 3; i++)
        picture.planes[i] = (Plane){NULL, i && picture.interleaves_chroma ? 2 * step : step,
                                    2 * step * (picture.width + 1)};
    picture_turn(&picture, random_below(random, 2) ? 1 : 1 + random_below(random, 8));
    *memory = scratch(picture_bytes(&picture), 1);
    for (size_t i = 0; i < picture_bytes(&picture); i++)
        (*memory)[i] = (uint8_t)random_below(random, 256);
    return picture_packed_at(&picture, *memory);
}

TEST(a_crop_has_the_pixels_of_its_area) {
    Random random = random_seeded(3);
    for (int i = 0; i < 200; i++) {
        uint8_t *memory;
        Picture picture = random_picture(&random, &memory);
        picture.interpolates_chroma = false; // a crop repeats its own edge
        Area area = {random_below(&random, picture.width), random_below(&random, picture.height), 1,
                     1};
        area.width += random_below(&random, picture.width - area.left);
        area.height += random_below(&random, picture.height - area.top);
        Picture part = picture_crop(&picture, area);
        for (int pixel = 0; pixel < area.width * area.height; pixel++) {
            int x = pixel % area.width, y = pixel / area.width, bytes[3], expected[3];
            read_pixel(&part, 3, x, y, bytes);
            read_pixel(&picture, 3, area.left + x, area.top + y, expected);
            assert_memory_equal(bytes, expected, sizeof bytes);
        }
    }
}

static void *copy_to(Device *device, const void *bytes, size_t size) {
    void *copy = device_allocate(device, MEMORY_DEVICE, size, &failure);
    MUST(copy && device->backend->copy(device, 0, copy, bytes, size, &failure));
    return copy;
}

static void check_fit(Device *device, Placement placement, const uint8_t *memory, View input) {
    size_t count = (size_t)input.height * input.width * input.pitch,
           bytes = picture_bytes(&placement.picture);
    float *expected = input.data = scratch(count, sizeof(float)),
          *values = scratch(count, sizeof(float));
    fit_pictures(&(Fitting){&placement, 1, input});
    uint8_t *pixels = copy_to(device, memory, bytes);
    placement.picture = picture_packed_at(&placement.picture, pixels);
    Placement *placed = copy_to(device, &placement, sizeof placement);
    input.data = copy_to(device, values, count * sizeof(float));
    MUST(device->backend->fit_pictures(device, 0, &(Fitting){placed, 1, input}, &failure) &&
         device->backend->copy(device, 0, values, input.data, count * sizeof(float), &failure) &&
         device->backend->finish(device, 0, &failure));
    // A fused multiply-add can tip the rounding of Pillow's bytes.
    double tolerance =
        placement.preprocessing.interpolation == INTERPOLATION_PILLOW ? 1.01 / 255 : 1e-5;
    for (size_t i = 0; i < count; i++)
        CHECK_NEAR(values[i], expected[i], tolerance);
    device_release(device, MEMORY_DEVICE, pixels, bytes);
    device_release(device, MEMORY_DEVICE, placed, sizeof placement);
    device_release(device, MEMORY_DEVICE, input.data, count * sizeof(float));
}

static void check_fits(Device *device) {
    Random random = random_seeded(7);
    for (int i = 0; i < 300; i++) {
        FitMode mode = (FitMode)random_below(&random, 3);
        Shape shape = {random_below(&random, 4) ? 3 : 1, 12,
                       mode == FIT_CENTRE_CROP ? 12
                       : i % 4                 ? 37
                                               : 141};
        Preprocessing preprocessing = darknet_preprocessing;
        preprocessing.interpolation = (Interpolation)random_below(&random, 3);
        preprocessing.letterbox_style = (LetterboxStyle)random_below(&random, 3);
        preprocessing.is_bgr = random_below(&random, 2);
        preprocessing.shift[1] = -0.5F;
        uint8_t *memory;
        Picture picture = random_picture(&random, &memory);
        Placement placement =
            place_picture_as(picture.width, picture.height, shape, mode, &preprocessing);
        placement.picture = picture;
        set_case("case %d, on %s", i, device->description);
        check_fit(device, placement, memory,
                  (View){NULL, VALUE_FP32, 1, shape.height, shape.width, shape.channels,
                         device->target.is_gpu ? 4 : shape.channels});
    }
}

TEST(pictures_are_fitted_as_in_plain_c) {
    for (int rank = 0; cpu_device_ranked(rank); rank++)
        check_fits(cpu_device_ranked(rank));
}

TEST(gpu_fits_pictures_as_plain_c_does) {
    check_fits(test_gpu());
}
