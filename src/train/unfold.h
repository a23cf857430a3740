// Restores batch norm to convolutions that had it folded in.
#pragma once

#include "data/dataset.h"
#include "ops/network.h"

// `network` has the layers and weights of `folded`, and batch norm where that has only a bias. Each
// such layer gets the statistics of some training pictures, and a scale and a bias that undo them.
// It resizes `folded`.
bool unfold_batch_norm(Network *network, Network *folded, const Dataset *dataset, uint64_t seed,
                       Error *error);
