// Making one object of the several sightings that overlapping tiles give of it.
#pragma once

#include "detect/search.h"

typedef struct {
    Detection detection; // in fractions of the picture
    bool is_cut;         // it reaches its tile's edge, so it may be only a part
} Sighting;

// Fills `objects`, which has room for `count`, by falling confidence, and returns their number.
// The picture is about `columns` by `rows` of the smallest tiles.
int merge_sightings(const Sighting *sightings, int count, int columns, int rows,
                    Detection *objects);
