#include "detect/tiles.h"

#include <string.h>

#include "base/alloc.h"

// An object up to half a tile long then lies whole in some tile.
#define TILE_OVERLAP 0.5F
// Small models miss an object that is a little off the size they expect, so sizes lie close.
#define TILE_GROWTH 1.25F
// A box this near a seam, as a share of the tile, may be only a part of its object.
#define SEAM_MARGIN 0.02F
// One there that is thinner than this is often false, and the next tile sees more of it.
#define SLIVER_SIZE 0.15F

static int tiles_along(int extent, int tile) {
    return 1 + (int)ceilf((float)(extent - tile) / ((float)tile * (1 - TILE_OVERLAP)));
}

static int tile_start(int index, int count, int extent, int tile) {
    return count == 1 ? 0 : (int)((int64_t)(extent - tile) * index / (count - 1));
}

static void add_level(Tiling *tiling, int width, int height) {
    int columns = tiles_along(tiling->width, width), rows = tiles_along(tiling->height, height);
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            APPEND(tiling->tiles, tiling->count,
                   (Area){tile_start(column, columns, tiling->width, width),
                          tile_start(row, rows, tiling->height, height), width, height});
}

Tiling tiling_create(int width, int height, int tile_width, int tile_height) {
    Tiling tiling = {.width = width, .height = height};
    while (tile_width < width || tile_height < height) {
        add_level(&tiling, min_int(tile_width, width), min_int(tile_height, height));
        tile_width = (int)ceilf((float)tile_width * TILE_GROWTH);
        tile_height = (int)ceilf((float)tile_height * TILE_GROWTH);
    }
    add_level(&tiling, width, height);
    return tiling;
}

void tiling_free(Tiling *tiling) {
    for (int i = 0; i < tiling->box_count; i++)
        free(tiling->tile_boxes[i].detection.geometry);
    free(tiling->tiles);
    free(tiling->tile_boxes);
}

static bool reaches_seam(float centre, float size, int start, int length, int extent) {
    return (start > 0 && centre - size / 2 < SEAM_MARGIN) ||
           (start + length < extent && centre + size / 2 > 1 - SEAM_MARGIN);
}

// A copy, in fractions of the picture.
static Geometry *geometry_in_picture(const Geometry *geometry, const Tiling *tiling, Area tile) {
    if (!geometry)
        return NULL;
    Geometry *copy =
        memcpy(must_calloc(1, geometry_bytes(geometry)), geometry, geometry_bytes(geometry));
    GeometryPoint *end = geometry_vertices(copy) + copy->vertex_count;
    for (GeometryPoint *at = geometry_keypoints(copy); at < end; at++) {
        at->x = ((float)tile.left + at->x * (float)tile.width) / (float)tiling->width;
        at->y = ((float)tile.top + at->y * (float)tile.height) / (float)tiling->height;
    }
    return copy;
}

void tiling_add(Tiling *tiling, int tile, const Detection *detections, int count) {
    Area area = tiling->tiles[tile];
    float width = (float)tiling->width, height = (float)tiling->height;
    float across = (float)area.width / width, down = (float)area.height / height;
    for (int i = 0; i < count; i++) {
        Box box = detections[i].box;
        bool cut_across = reaches_seam(box.x, box.width, area.left, area.width, tiling->width);
        bool cut_down = reaches_seam(box.y, box.height, area.top, area.height, tiling->height);
        if ((cut_across && box.width < SLIVER_SIZE) || (cut_down && box.height < SLIVER_SIZE))
            continue;
        TileBox tile_box = {detections[i], cut_across || cut_down};
        tile_box.detection.box =
            (Box){(float)area.left / width + box.x * across,
                  (float)area.top / height + box.y * down, box.width * across, box.height * down};
        if (tiling->count > 1)
            tile_box.detection.box = box_clipped(tile_box.detection.box);
        tile_box.detection.geometry = geometry_in_picture(detections[i].geometry, tiling, area);
        APPEND(tiling->tile_boxes, tiling->box_count, tile_box);
    }
}

// A copy with the geometries in the same block, so that one call frees all.
static Detection *packed_copy(const Detection *objects, int count) {
    size_t bytes = sizeof *objects * count;
    for (int i = 0; i < count; i++)
        bytes += geometry_bytes(objects[i].geometry);
    Detection *packed = must_calloc(1, bytes);
    char *next = (char *)(packed + count);
    for (int i = 0; i < count; i++) {
        packed[i] = objects[i];
        if (objects[i].geometry)
            packed[i].geometry =
                memcpy(next, objects[i].geometry, geometry_bytes(objects[i].geometry));
        next += geometry_bytes(objects[i].geometry);
    }
    return packed;
}

Detection *tiling_merge(const Tiling *tiling, int *count) {
    Detection *objects = NEW_ARRAY(Detection, tiling->box_count);
    if (tiling->count > 1)
        *count = merge_tile_detections(tiling->tile_boxes, tiling->box_count,
                                       divide_up(tiling->width, tiling->tiles[0].width),
                                       divide_up(tiling->height, tiling->tiles[0].height), objects);
    else
        for (*count = 0; *count < tiling->box_count; ++*count)
            objects[*count] = tiling->tile_boxes[*count].detection;
    Detection *packed = packed_copy(objects, *count);
    free(objects);
    return packed;
}
