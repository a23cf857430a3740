#include "detect/tiles.h"

#include "base/alloc.h"

#define TILE_OVERLAP 0.5F
#define LEVEL_GROWTH 2
// A box this near a seam, as a share of the tile, may be only a part of its object.
#define SEAM_MARGIN 0.02F
// Two tiles have seen one object if their boxes overlap by this IoU, or by this share of the
// smaller.
#define SAME_OBJECT_IOU 0.4F
#define WHOLE_SHARE 0.8F
#define CUT_SHARE 0.5F

struct Sighting {
    Detection detection; // in fractions of the picture
    int tile;
    bool is_cut;
};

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
    for (; tile_width < width || tile_height < height;
         tile_width *= LEVEL_GROWTH, tile_height *= LEVEL_GROWTH)
        add_level(&tiling, min_int(tile_width, width), min_int(tile_height, height));
    add_level(&tiling, width, height);
    return tiling;
}

void tiling_free(Tiling *tiling) {
    free(tiling->tiles);
    free(tiling->sightings);
}

static bool reaches_seam(float centre, float size, int start, int length, int extent) {
    return (start > 0 && centre - size / 2 < SEAM_MARGIN) ||
           (start + length < extent && centre + size / 2 > 1 - SEAM_MARGIN);
}

void tiling_add(Tiling *tiling, int tile, const Detection *detections, int count) {
    Area area = tiling->tiles[tile];
    float width = (float)tiling->width, height = (float)tiling->height;
    float across = (float)area.width / width, down = (float)area.height / height;
    for (int i = 0; i < count; i++) {
        Box box = detections[i].box;
        Sighting sighting = {
            detections[i], tile,
            reaches_seam(box.x, box.width, area.left, area.width, tiling->width) ||
                reaches_seam(box.y, box.height, area.top, area.height, tiling->height)};
        sighting.detection.box =
            (Box){(float)area.left / width + box.x * across,
                  (float)area.top / height + box.y * down, box.width * across, box.height * down};
        APPEND(tiling->sightings, tiling->sighting_count, sighting);
    }
}

static int by_trust(const void *left, const void *right) {
    const Sighting *a = left, *b = right;
    if (a->is_cut != b->is_cut)
        return a->is_cut - b->is_cut;
    if (a->detection.confidence != b->detection.confidence)
        return a->detection.confidence > b->detection.confidence ? -1 : 1;
    return a->tile != b->tile ? a->tile - b->tile : a->detection.slot - b->detection.slot;
}

static bool repeats(const Sighting *later, const Sighting *kept) {
    if (later->detection.class_id != kept->detection.class_id || later->tile == kept->tile)
        return false;
    Box a = box_clipped(later->detection.box), b = box_clipped(kept->detection.box);
    float smaller = fminf(a.width * a.height, b.width * b.height);
    return box_iou(a, b) > SAME_OBJECT_IOU ||
           box_intersection(a, b) > smaller * (later->is_cut ? CUT_SHARE : WHOLE_SHARE);
}

typedef struct {
    const Sighting **items;
    int count;
} Cell;

// The sightings that are kept, by where they lie, so that merging takes linear time.
typedef struct {
    Cell *cells;
    int columns, rows;
} Grid;

static int cell_at(float fraction, int cells) {
    return (int)fminf(fmaxf(fraction * (float)cells, 0), (float)(cells - 1));
}

static bool keep_if_new(Grid *grid, const Sighting *sighting) {
    Box box = sighting->detection.box;
    int left = cell_at(box.x - box.width / 2, grid->columns);
    int right = cell_at(box.x + box.width / 2, grid->columns);
    int top = cell_at(box.y - box.height / 2, grid->rows);
    int bottom = cell_at(box.y + box.height / 2, grid->rows);
    for (int row = top; row <= bottom; row++) {
        const Cell *cells = grid->cells + (size_t)row * grid->columns;
        for (const Cell *cell = cells + left; cell <= cells + right; cell++)
            for (int i = 0; i < cell->count; i++)
                if (repeats(sighting, cell->items[i]))
                    return false;
    }
    for (int row = top; row <= bottom; row++) {
        Cell *cells = grid->cells + (size_t)row * grid->columns;
        for (Cell *cell = cells + left; cell <= cells + right; cell++)
            APPEND(cell->items, cell->count, sighting);
    }
    return true;
}

static int merge_sightings(Tiling *tiling, Detection *objects) {
    qsort(tiling->sightings, (size_t)tiling->sighting_count, sizeof(Sighting), by_trust);
    Grid grid = {.columns = divide_up(tiling->width, tiling->tiles[0].width),
                 .rows = divide_up(tiling->height, tiling->tiles[0].height)};
    grid.cells = NEW_ARRAY(Cell, grid.columns * grid.rows);
    int count = 0;
    for (int i = 0; i < tiling->sighting_count; i++)
        if (keep_if_new(&grid, &tiling->sightings[i]))
            objects[count++] = tiling->sightings[i].detection;
    for (int i = 0; i < grid.columns * grid.rows; i++)
        free(grid.cells[i].items);
    free(grid.cells);
    sort_by_confidence(objects, count);
    return count;
}

Detection *tiling_merge(Tiling *tiling, int *count) {
    Detection *objects = NEW_ARRAY(Detection, tiling->sighting_count);
    *count = tiling->sighting_count;
    if (tiling->count > 1 && *count > 0)
        *count = merge_sightings(tiling, objects);
    else
        for (int i = 0; i < *count; i++)
            objects[i] = tiling->sightings[i].detection;
    return objects;
}
