// Making one object of the several boxes that overlapping tiles give of it.
#pragma once

#include "ops/nms.h"

typedef struct {
    Detection detection; // in fractions of the picture
    bool is_cut;         // it reaches its tile's edge, so it may be only a part
} TileBox;

// Fills `objects`, which has room for `count`, by falling confidence, and returns their number.
// The picture is about `columns` by `rows` of the smallest tiles.
int merge_tile_detections(const TileBox *tile_boxes, int count, int columns, int rows,
                          Detection *objects);
