// Each box becomes the mean of those that agree with it. The best supported boxes then
// suppress the others, and whole boxes go before cut ones.
#include "detect/merge.h"

#include "base/alloc.h"

#define SAME_OBJECT_IOU 0.45F
// A cut box is a part of another if they share this much of the smaller.
#define PART_SHARE 0.6F

typedef struct {
    const TileBox **items;
    int count;
} Cell;

// Boxes by where they lie, so that merging takes time in proportion to the picture's area.
typedef struct {
    Cell *cells;
    int columns, rows;
} Grid;

typedef struct {
    TileBox tile_box;
    float support;
} Candidate;

static Grid grid_create(int columns, int rows) {
    return (Grid){NEW_ARRAY(Cell, columns * rows), columns, rows};
}

static void grid_free(Grid *grid) {
    for (int i = 0; i < grid->columns * grid->rows; i++)
        free(grid->cells[i].items);
    free(grid->cells);
}

static int cell_at(float fraction, int cells) {
    return (int)fminf(fmaxf(fraction * (float)cells, 0), (float)(cells - 1));
}

// The cells that the box touches, one for each index from 0, and then NULL.
static Cell *cell_under(const Grid *grid, Box box, int index) {
    int left = cell_at(box.x - box.width / 2, grid->columns);
    int across = cell_at(box.x + box.width / 2, grid->columns) - left + 1;
    int row = cell_at(box.y - box.height / 2, grid->rows) + index / across;
    if (row > cell_at(box.y + box.height / 2, grid->rows))
        return NULL;
    return &grid->cells[row * grid->columns + left + index % across];
}

static void grid_add(Grid *grid, Box place, const TileBox *tile_box) {
    Cell *cell;
    for (int i = 0; (cell = cell_under(grid, place, i)); i++)
        APPEND(cell->items, cell->count, tile_box);
}

static Candidate take_vote(const Grid *centres, const TileBox *own) {
    Box box = own->detection.box, sum = {0};
    float total = 0, support = 0;
    const Cell *cell;
    for (int i = 0; (cell = cell_under(centres, box, i)); i++) {
        for (int j = 0; j < cell->count; j++) {
            const Detection *voter = &cell->items[j]->detection;
            float iou = voter->class_id == own->detection.class_id ? box_iou(box, voter->box) : 0;
            // A part would shrink a whole box.
            if (iou <= SAME_OBJECT_IOU || (cell->items[j]->is_cut && !own->is_cut))
                continue;
            float weight = voter->confidence;
            sum = (Box){sum.x + weight * voter->box.x, sum.y + weight * voter->box.y,
                        sum.width + weight * voter->box.width,
                        sum.height + weight * voter->box.height};
            total += weight;
            support += weight * iou;
        }
    }
    Candidate candidate = {*own, support};
    if (total > 0)
        candidate.tile_box.detection.box =
            (Box){sum.x / total, sum.y / total, sum.width / total, sum.height / total};
    return candidate;
}

static int by_trust(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    if (a->tile_box.is_cut != b->tile_box.is_cut)
        return a->tile_box.is_cut ? 1 : -1;
    if (a->support != b->support)
        return a->support > b->support ? -1 : 1;
    return detection_precedes(&b->tile_box.detection, &a->tile_box.detection, false) -
           detection_precedes(&a->tile_box.detection, &b->tile_box.detection, false);
}

static bool are_one_object(const TileBox *first, const TileBox *second) {
    if (first->detection.class_id != second->detection.class_id)
        return false;
    Box a = first->detection.box, b = second->detection.box;
    return box_iou(a, b) > SAME_OBJECT_IOU ||
           ((first->is_cut || second->is_cut) &&
            box_intersection(a, b) > PART_SHARE * fminf(a.width * a.height, b.width * b.height));
}

static bool is_known(const Grid *kept, const TileBox *tile_box) {
    const Cell *cell;
    for (int i = 0; (cell = cell_under(kept, tile_box->detection.box, i)); i++)
        for (int j = 0; j < cell->count; j++)
            if (are_one_object(tile_box, cell->items[j]))
                return true;
    return false;
}

int merge_tile_detections(const TileBox *tile_boxes, int count, int columns, int rows,
                          Detection *objects) {
    Grid centres = grid_create(columns, rows), kept = grid_create(columns, rows);
    for (const TileBox *at = tile_boxes; at < tile_boxes + count; at++)
        grid_add(&centres, (Box){at->detection.box.x, at->detection.box.y, 0, 0}, at);
    Candidate *candidates = NEW_ARRAY(Candidate, count);
    for (int i = 0; i < count; i++)
        candidates[i] = take_vote(&centres, &tile_boxes[i]);
    qsort(candidates, (size_t)count, sizeof *candidates, by_trust);
    int found = 0;
    for (int i = 0; i < count; i++) {
        const TileBox *tile_box = &candidates[i].tile_box;
        if (!is_known(&kept, tile_box)) {
            grid_add(&kept, tile_box->detection.box, tile_box);
            objects[found++] = tile_box->detection;
        }
    }
    sort_by_confidence(objects, found);
    free(candidates);
    grid_free(&centres);
    grid_free(&kept);
    return found;
}
