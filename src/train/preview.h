// A sheet of augmented pictures with their boxes: the quickest way to see that labels are right.
#pragma once

#include "train/corpus.h"
#include "train/loader.h"

// The first pictures of iteration 1, as a loader with these options makes them.
bool preview_write(const Network *network, const Corpus *corpus, LoaderOptions options,
                   const char *path, Error *error);
