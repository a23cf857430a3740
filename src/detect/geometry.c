// A mask is made as Ultralytics makes it: the logits are upsampled bilinearly to the network's
// input, and a pixel is set if it is above 0 and its top left corner lies in the box.
#include "detect/geometry.h"

#include "base/alloc.h"
#include "detect/contours.h"

// The input's rows or columns in both the box and the picture, and what each blends of the window.
typedef struct {
    int first, count;
    Blend *blends;
} Axis;

typedef struct {
    AxisMap map;
    float centre, size;       // of the box
    int extent;               // of the input
    int placed, placed_count; // the picture, in the input
    int prototypes, window, window_count;
} AxisSource;

static Axis axis_of(AxisSource from) {
    float low = axis_in_input(from.map, from.centre - from.size / 2) * (float)from.extent;
    float high = axis_in_input(from.map, from.centre + from.size / 2) * (float)from.extent;
    Axis axis = {.first = max_int((int)ceilf(low), from.placed)};
    axis.count =
        max_int(min_int((int)ceilf(high), from.placed + from.placed_count) - axis.first, 0);
    axis.blends = NEW_ARRAY(Blend, axis.count);
    for (int i = 0; i < axis.count; i++) {
        Blend blend = half_pixel_blend_at(axis.first + i, (double)from.prototypes / from.extent,
                                          from.prototypes);
        axis.blends[i] =
            (Blend){clamp_int(blend.first - from.window, 0, from.window_count - 1),
                    clamp_int(blend.second - from.window, 0, from.window_count - 1), blend.share};
    }
    return axis;
}

// It has a border of one clear pixel.
static Mask upsampled_mask(const float *logits, MaskWindow window, Axis columns, Axis rows) {
    Mask mask = {NULL, columns.count + 2, rows.count + 2};
    mask.pixels = NEW_ARRAY(uint8_t, (size_t)mask.width * mask.height);
    float *widened = NEW_ARRAY(float, (size_t)window.height *columns.count);
    for (int y = 0; y < window.height; y++) {
        const float *row = logits + (size_t)y * window.width;
        for (int x = 0; x < columns.count; x++) {
            Blend at = columns.blends[x];
            widened[(size_t)y * columns.count + x] =
                row[at.first] + at.share * (row[at.second] - row[at.first]);
        }
    }
    for (int y = 0; y < rows.count; y++) {
        Blend at = rows.blends[y];
        const float *above = widened + (size_t)at.first * columns.count;
        const float *below = widened + (size_t)at.second * columns.count;
        uint8_t *out = mask.pixels + (size_t)(y + 1) * mask.width + 1;
#pragma omp simd
        for (int x = 0; x < columns.count; x++)
            out[x] = above[x] + at.share * (below[x] - above[x]) > 0;
    }
    free(widened);
    return mask;
}

static float fraction_of_picture(AxisMap map, float pixels, int extent) {
    return fminf(fmaxf(axis_in_picture(map, pixels / (float)extent), 0), 1);
}

static GeometryPoint *trace_mask(Box box, const float *extras, const GeometrySource *source,
                                 int *count) {
    const Placement *place = source->placement;
    Shape input = source->input;
    MaskWindow window = {(int)extras[0], (int)extras[1], (int)extras[2], (int)extras[3]};
    Axis columns = axis_of((AxisSource){place->across, box.x, box.width, input.width, place->left,
                                        place->fitted_width, source->prototypes.width, window.left,
                                        window.width});
    Axis rows = axis_of((AxisSource){place->down, box.y, box.height, input.height, place->top,
                                     place->fitted_height, source->prototypes.height, window.top,
                                     window.height});
    Mask mask = upsampled_mask(extras + WINDOW_EXTRAS, window, columns, rows);
    GeometryPoint *vertices = trace_contours(&mask, count);
    for (GeometryPoint *at = vertices; at < vertices + *count; at++) {
        at->x = fraction_of_picture(place->across, at->x + (float)(columns.first - 1), input.width);
        at->y = fraction_of_picture(place->down, at->y + (float)(rows.first - 1), input.height);
    }
    free(mask.pixels);
    free(columns.blends);
    free(rows.blends);
    return vertices;
}

Geometry *geometry_of(const Detection *object, const GeometrySource *source) {
    const float *extras = source->extras + object->first_extra;
    Geometry header = {source->head->keypoint_count, 0, source->head->mask_count > 0};
    const float *mask = extras + (size_t)header.keypoint_count * KEYPOINT_EXTRAS;
    GeometryPoint *vertices =
        header.has_mask ? trace_mask(object->box, mask, source, &header.vertex_count) : NULL;
    Geometry *geometry = must_calloc(1, geometry_bytes(&header));
    *geometry = header;
    for (int i = 0; i < header.keypoint_count; i++, extras += KEYPOINT_EXTRAS)
        geometry_keypoints(geometry)[i] = (GeometryPoint){extras[0], extras[1], {extras[2]}};
    if (vertices)
        memcpy(geometry_vertices(geometry), vertices, sizeof *vertices * header.vertex_count);
    free(vertices);
    return geometry;
}
