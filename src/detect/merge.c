// Each sighting's box becomes the mean of those that agree with it. The best supported boxes then
// suppress the others, and whole boxes go before cut ones.
#include "detect/merge.h"

#include "base/alloc.h"

#define SAME_OBJECT_IOU 0.45F
// A cut box is a part of another if they share this much of the smaller.
#define PART_SHARE 0.6F

typedef struct {
    const Sighting **items;
    int count;
} Cell;

// Sightings by where they lie, so that merging takes time in proportion to the picture's area.
typedef struct {
    Cell *cells;
    int columns, rows;
} Grid;

typedef struct {
    Sighting sighting;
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

static void grid_add(Grid *grid, Box place, const Sighting *sighting) {
    Cell *cell;
    for (int i = 0; (cell = cell_under(grid, place, i)); i++)
        APPEND(cell->items, cell->count, sighting);
}

static Candidate take_vote(const Grid *centres, const Sighting *own) {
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
        candidate.sighting.detection.box =
            (Box){sum.x / total, sum.y / total, sum.width / total, sum.height / total};
    return candidate;
}

static int by_trust(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    if (a->sighting.is_cut != b->sighting.is_cut)
        return a->sighting.is_cut ? 1 : -1;
    if (a->support != b->support)
        return a->support > b->support ? -1 : 1;
    return detection_precedes(&b->sighting.detection, &a->sighting.detection) -
           detection_precedes(&a->sighting.detection, &b->sighting.detection);
}

static bool are_one_object(const Sighting *first, const Sighting *second) {
    if (first->detection.class_id != second->detection.class_id)
        return false;
    Box a = first->detection.box, b = second->detection.box;
    return box_iou(a, b) > SAME_OBJECT_IOU ||
           ((first->is_cut || second->is_cut) &&
            box_intersection(a, b) > PART_SHARE * fminf(a.width * a.height, b.width * b.height));
}

static bool is_known(const Grid *kept, const Sighting *sighting) {
    const Cell *cell;
    for (int i = 0; (cell = cell_under(kept, sighting->detection.box, i)); i++)
        for (int j = 0; j < cell->count; j++)
            if (are_one_object(sighting, cell->items[j]))
                return true;
    return false;
}

int merge_sightings(const Sighting *sightings, int count, int columns, int rows,
                    Detection *objects) {
    Grid centres = grid_create(columns, rows), kept = grid_create(columns, rows);
    for (const Sighting *at = sightings; at < sightings + count; at++)
        grid_add(&centres, (Box){at->detection.box.x, at->detection.box.y, 0, 0}, at);
    Candidate *candidates = NEW_ARRAY(Candidate, count);
    for (int i = 0; i < count; i++)
        candidates[i] = take_vote(&centres, &sightings[i]);
    qsort(candidates, (size_t)count, sizeof *candidates, by_trust);
    int found = 0;
    for (int i = 0; i < count; i++) {
        const Sighting *sighting = &candidates[i].sighting;
        if (!is_known(&kept, sighting)) {
            grid_add(&kept, sighting->detection.box, sighting);
            objects[found++] = sighting->detection;
        }
    }
    sort_by_confidence(objects, found);
    free(candidates);
    grid_free(&centres);
    grid_free(&kept);
    return found;
}
