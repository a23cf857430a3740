// Decoded training pictures, in the device's memory. Pictures are drawn uniformly, so no choice of
// what to keep beats another: the first to come stay, and the rest are decoded for each use.
#pragma once

#include "data/dataset.h"
#include "image/augment.h"
#include "runtime/mirror.h"

typedef struct PictureCache PictureCache;

// The data set's pictures must have been checked. One that is far larger than `input` is kept
// smaller. The cache takes at most `bytes`, and less if the device has less.
PictureCache *picture_cache_create(Device *device, const Dataset *dataset, Shape input,
                                   size_t bytes);
void picture_cache_free(PictureCache *cache);

// Gives each patch its source. They hold for what stream 0 is given before picture_cache_end_use.
bool picture_cache_supply(PictureCache *cache, PicturePlan *plans, int count, Error *error);
bool picture_cache_end_use(PictureCache *cache, Error *error);
