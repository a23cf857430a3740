// An object's keypoints and polygons, from the floats that post-processing hands over.
#pragma once

#include "ops/extras.h"

typedef struct {
    const Head *head;
    Shape input, prototypes;
    const Placement *placement;
    const float *extras; // the picture's
} GeometrySource;

// Free the result.
Geometry *geometry_of(const Detection *object, const GeometrySource *source);
