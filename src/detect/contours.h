// From a binary mask to polygons that cover it.
#pragma once

#include <stdint.h>

#include "core/detection.h"

// A byte, 0 or 1, for each pixel. The outermost rows and columns must be 0.
typedef struct {
    uint8_t *pixels;
    int width, height;
} Mask;

// One polygon for each 8-connected region, along its pixels' edges, in pixels of the mask. A hole
// is part of its region's polygon, joined to it by a cut of no width. It spoils the mask's pixels.
// Free the result.
GeometryPoint *trace_contours(Mask *mask, int *vertex_count);
