// The boxes of one picture, and the rules that they pass in every format.
#pragma once

#include "core/box.h"
#include "data/faults.h"

// The class of an ignored region that stands for every class.
enum { ANY_CLASS = -1 };

typedef struct {
    Truth *items; // to be freed
    int count;
} Truths;

// The least upright rectangle around some points.
typedef struct {
    double left, top, right, bottom;
} Bounds;

#define NO_BOUNDS ((Bounds){INFINITY, INFINITY, -INFINITY, -INFINITY})

// A coordinate that is not finite spoils the bounds for good.
void bounds_add(Bounds *bounds, double x, double y);
// Of the rectangle after a turn about its centre.
Bounds bounds_rotated(Bounds bounds, double radians);
Bounds ellipse_bounds(double x, double y, double radius_x, double radius_y, double radians);
// In fractions of a picture.
Box bounds_box(Bounds bounds, double width, double height);

// A box as its file has it, in fractions of the picture.
typedef struct {
    Truth truth;
    int line;
} Label;

// Scores stay those of each format's own tools. Darknet does not clip a box of which only an edge
// lies outside, and Ultralytics counts a repeated line once. COCO's tools count each annotation.
typedef enum { FROM_ANNOTATIONS, FROM_TEXT_LINES } LabelSource;

// Clips boxes that reach outside the picture, leaves out those of no size, and finds repeats, each
// with a warning that names `file`. `picture` is named too, unless it is NULL.
Truths truths_from_labels(const Label *labels, int count, LabelSource source, const char *file,
                          const char *picture, Faults *faults);
