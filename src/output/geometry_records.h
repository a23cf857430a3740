// An object's keypoints and polygons as members of a JSON object, in the picture's pixels.
#pragma once

#include <stdio.h>

#include "core/detection.h"

// Each member starts with a comma. NULL prints nothing.
void print_json_geometry(FILE *stream, const Geometry *geometry, int width, int height);
// The same under COCO's names, with the keypoints in one flat list.
void print_coco_geometry(FILE *stream, const Geometry *geometry, int width, int height);
