// A sheet of augmented pictures with their boxes: the quickest way to see that labels are right.
#pragma once

#include "data/splits.h"
#include "train/loader.h"

// The first pictures of iteration 1, as a loader with these options makes them.
bool preview_write(const Network *network, const Splits *splits, LoaderOptions options,
                   const char *path, Error *error);
