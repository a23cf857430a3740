// Polygons cover exactly the pixels of their mask.
#include "detect/contours.h"

#include "base/random.h"
#include "output/draw_geometry.h"
#include "support/test.h"

enum { WIDTH = 23, HEIGHT = 17, PIXELS = WIDTH * HEIGHT };

// In fractions of the mask. It spoils the mask.
static Geometry *traced(uint8_t *pixels) {
    Geometry header = {.has_mask = true};
    GeometryPoint *vertices = trace_contours(&(Mask){pixels, WIDTH, HEIGHT}, &header.vertex_count);
    Geometry *geometry = scratch(geometry_bytes(&header), 1);
    *geometry = header;
    for (int i = 0; i < header.vertex_count; i++)
        geometry_vertices(geometry)[i] = (GeometryPoint){
            vertices[i].x / WIDTH, vertices[i].y / HEIGHT, {.polygon = vertices[i].polygon}};
    free(vertices);
    return geometry;
}

TEST(a_random_mask_is_drawn_back_exactly) {
    Random random = random_seeded(1);
    for (int round = 0; round <= 100; round++) {
        set_case("%d%% of the pixels", round);
        uint8_t pixels[PIXELS] = {0}, expected[PIXELS];
        for (int y = 1; y < HEIGHT - 1; y++)
            for (int x = 1; x < WIDTH - 1; x++)
                pixels[y * WIDTH + x] = random_below(&random, 100) < round;
        memcpy(expected, pixels, sizeof pixels);
        Image image = {
            .pixels = scratch(PIXELS, 3), .width = WIDTH, .height = HEIGHT, .channels = 3};
        draw_geometry(&image, traced(pixels), 1, (Colour){2, 2, 2});
        for (size_t i = 0; i < PIXELS; i++)
            assert_int_equal(image.pixels[3 * i], expected[i]);
    }
}

TEST(a_hole_joins_its_regions_polygon_and_straight_sides_have_no_vertices) {
    uint8_t pixels[PIXELS] = {0};
    for (int y = 2; y < 12; y++)
        memset(&pixels[y * WIDTH + 2], 1, 10);
    pixels[5 * WIDTH + 5] = 0;
    pixels[14 * WIDTH + 20] = 1;
    const Geometry *geometry = traced(pixels);
    // Two at each corner, the hole's four, and three more for the cut.
    assert_int_equal(polygon_length(geometry, 0), 8 + 4 + 3);
    assert_int_equal(geometry->vertex_count, 15 + 4);
}
