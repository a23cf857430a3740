// A picture's label file: a line of `class x y width height` for each object.
#pragma once

#include "core/box.h"
#include "data/faults.h"

enum { MAX_LABEL_BYTES = 16 << 20, MAX_LABEL_PLACES = 3 };

typedef struct {
    Truth *items; // to be freed
    int count;
} Truths;

// A line with a fault gives no label. `classes` is 0 if it is not known.
Truths labels_read(const char *path, int classes, Faults *faults);

// Where a picture's label file may be, Darknet's place first.
typedef struct {
    char *paths[MAX_LABEL_PLACES];
    int count;
} LabelPlaces;

LabelPlaces label_places(const char *picture);
void label_places_free(LabelPlaces *places);
