// Cutting a large picture into overlapping tiles, and merging what is found in them.
#pragma once

#include "detect/merge.h"
#include "image/image.h"

typedef struct {
    int width, height; // of the picture
    Area *tiles;
    int count;
    TileBox *tile_boxes;
    int box_count;
} Tiling;

// Tiles of the given size come first, then ever larger ones for larger objects, and last the whole
// picture.
Tiling tiling_create(int width, int height, int tile_width, int tile_height);
void tiling_free(Tiling *tiling);

// The boxes are in fractions of the tile.
void tiling_add(Tiling *tiling, int tile, const Detection *detections, int count);
// Each object once, in fractions of the picture and by falling confidence. Free the result.
Detection *tiling_merge(const Tiling *tiling, int *count);
