// Darknet's resize and letterbox, against values worked by hand.
#include "image/fit.h"

#include "support/test.h"

// `expected` is in 8-bit units.
static void check_fit(const uint8_t *pixels, int width, int height, Shape input, FitMode mode,
                      const float *expected) {
    Placement placement = place_picture(width, height, input, mode);
    float *values = scratch(shape_size(input), sizeof *values);
    View view = {values, VALUE_FP32, 1, input.height, input.width, input.channels, input.channels};
    placement.picture = picture_of(&(Image){(uint8_t *)pixels, width, height, input.channels});
    fit_pictures(&(Fitting){&placement, 1, view});
    for (size_t i = 0; i < shape_size(input); i++)
        CHECK_NEAR(values[i] * 255, expected[i], 1e-3);
}

TEST(resizing_is_bilinear_with_the_corners_aligned) {
    check_fit((uint8_t[]){0, 90, 30, 240}, 2, 2, (Shape){1, 3, 4}, FIT_STRETCH,
              (float[]){0, 30, 60, 90, 15, 65, 115, 165, 30, 100, 170, 240});
    check_fit((uint8_t[]){0, 10, 50, 200}, 4, 1, (Shape){1, 1, 3}, FIT_STRETCH,
              (float[]){0, 30, 200});
    check_fit((uint8_t[]){1, 2, 3}, 1, 1, (Shape){3, 1, 2}, FIT_STRETCH,
              (float[]){1, 2, 3, 1, 2, 3});
}

// Darknet's comes out nearly black for some pairs of heights.
TEST(the_last_row_is_the_pictures_last_row) {
    for (int height = 2; height < 600; height++) {
        Blend blend = blend_at(415, 416, height);
        CHECK(blend.first == height - 1 && blend.second == height - 1);
    }
}

TEST(a_letterbox_centres_the_picture_on_grey) {
    const float grey = 127.5F;
    check_fit((uint8_t[]){10, 20}, 2, 1, (Shape){1, 4, 2}, FIT_LETTERBOX,
              (float[]){grey, grey, 10, 20, grey, grey, grey, grey});
    check_fit((uint8_t[]){10, 20}, 1, 2, (Shape){1, 2, 3}, FIT_LETTERBOX,
              (float[]){grey, 10, grey, grey, 20, grey});
}

TEST(a_letterbox_rounds_down_but_keeps_a_pixel) {
    Shape input = {3, 416, 416};
    Placement wide = place_picture(1000, 333, input, FIT_LETTERBOX);
    CHECK(wide.fitted_width == 416 && wide.fitted_height == 138 && wide.top == 139);
    assert_int_equal(place_picture(1, 30000, input, FIT_LETTERBOX).fitted_width, 1);
}

TEST(boxes_map_back_with_the_margin_not_rounded) {
    Shape input = {3, 10, 10};
    Placement placement = place_picture(100, 50, input, FIT_LETTERBOX);
    Box box = box_in_picture((Box){0.3F, 0.4F, 0.2F, 0.1F}, &placement);
    CHECK_ALL_NEAR(((float[]){box.x, box.y, box.width, box.height}),
                   ((float[]){0.3F, (4 - 2.5F) / 5, 0.2F, 0.2F}), 4, 1e-6);
}

TEST(a_centre_crop_keeps_the_middle) {
    check_fit((uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8}, 4, 2, (Shape){1, 2, 2}, FIT_CENTRE_CROP,
              (float[]){2, 3, 6, 7});
}
