#include "output/draw_geometry.h"

#include "base/alloc.h"

#define VISIBLE_CONFIDENCE 0.5F
enum { COCO_KEYPOINTS = 17 };

// Where a polygon's side crosses the middle of a row, rounded to the first pixel right of it.
typedef struct {
    int y, x;
} Crossing;

static int in_row_order(const void *left, const void *right) {
    const Crossing *a = left, *b = right;
    return a->y != b->y ? a->y - b->y : a->x - b->x;
}

static int first_centre_after(float fraction, int extent) {
    return clamp_int((int)ceilf(fraction * (float)extent - 0.5F), 0, extent);
}

static void add_crossings(const Image *image, GeometryPoint a, GeometryPoint b,
                          Crossing **crossings, int *count) {
    int end = first_centre_after(fmaxf(a.y, b.y), image->height);
    for (int y = first_centre_after(fminf(a.y, b.y), image->height); y < end; y++) {
        float share = (((float)y + 0.5F) / (float)image->height - a.y) / (b.y - a.y);
        APPEND(*crossings, *count,
               (Crossing){y, first_centre_after(a.x + share * (b.x - a.x), image->width)});
    }
}

static void tint(Image *image, int y, int left, int right, Colour colour) {
    const uint8_t parts[] = {colour.red, colour.green, colour.blue};
    for (int x = left; x < right; x++)
        for (int c = 0; c < 3; c++)
            image_at(image, x, y)[c] = (uint8_t)((image_at(image, x, y)[c] + parts[c]) / 2);
}

// By the even-odd rule, which leaves the holes clear.
static void draw_mask(Image *image, const Geometry *geometry, Colour colour) {
    Crossing *crossings = NULL;
    int count = 0;
    for (int first = 0, length; first < geometry->vertex_count; first += length) {
        const GeometryPoint *polygon = geometry_vertices(geometry) + first;
        length = polygon_length(geometry, first);
        for (int i = 0; i < length; i++)
            add_crossings(image, polygon[i], polygon[(i + 1) % length], &crossings, &count);
    }
    if (!crossings)
        return;
    qsort(crossings, (size_t)count, sizeof *crossings, in_row_order);
    for (int i = 0; i + 1 < count; i += 2)
        tint(image, crossings[i].y, crossings[i].x, crossings[i + 1].x, colour);
    free(crossings);
}

static bool is_visible(GeometryPoint point) {
    return point.confidence >= VISIBLE_CONFIDENCE && point.x >= 0 && point.x <= 1 && point.y >= 0 &&
           point.y <= 1;
}

static void draw_keypoints(Image *image, const Geometry *geometry, int scale, Colour colour) {
    // Face, arms, trunk, legs.
    static const int limbs[][2] = {{0, 1},   {0, 2},   {1, 3},   {2, 4},  {5, 7},  {7, 9},
                                   {6, 8},   {8, 10},  {5, 6},   {5, 11}, {6, 12}, {11, 12},
                                   {11, 13}, {13, 15}, {12, 14}, {14, 16}};
    const GeometryPoint *points = geometry_keypoints(geometry);
    float width = (float)image->width, height = (float)image->height;
    for (int i = 0; geometry->keypoint_count == COCO_KEYPOINTS && i < COUNT_OF(limbs); i++) {
        GeometryPoint a = points[limbs[i][0]], b = points[limbs[i][1]];
        if (is_visible(a) && is_visible(b))
            draw_line(image, a.x * width, a.y * height, b.x * width, b.y * height, scale + 1,
                      colour);
    }
    for (const GeometryPoint *at = points; at < points + geometry->keypoint_count; at++) {
        if (!is_visible(*at))
            continue;
        int side = 3 * scale + 2;
        Area dot = {(int)(at->x * width) - side / 2, (int)(at->y * height) - side / 2, side, side};
        draw_filled(image, dot, (Colour){255, 255, 255});
        draw_outline(image, dot, 1, (Colour){0, 0, 0});
    }
}

void draw_geometry(Image *image, const Geometry *geometry, int scale, Colour colour) {
    if (!geometry)
        return;
    draw_mask(image, geometry, colour);
    draw_keypoints(image, geometry, scale, colour);
}
