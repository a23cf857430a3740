// Fitting anchors to a data set's boxes: k-means, with 1 - IoU as the distance.
#pragma once

#include "core/tensor.h"
#include "data/dataset.h"

// In pixels of the network's input.
typedef struct {
    float width, height;
} BoxSize;

typedef struct {
    BoxSize *items; // to be freed
    int count;
} BoxSizes;

// With `letterbox`, the data set's pictures must have been checked, which gives their sizes.
BoxSizes labelled_sizes(const Dataset *dataset, Shape input, bool letterbox);

// The best of several seeded starts, by rising area. It needs at least `count` boxes.
bool anchors_fit(BoxSizes boxes, int count, uint64_t seed, BoxSizes *anchors, Error *error);
// The mean over the boxes of the IoU with the anchor that fits best.
double anchors_mean_iou(BoxSizes boxes, BoxSizes anchors);
