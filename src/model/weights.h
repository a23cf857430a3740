// Darknet's .weights file: a header, then each layer's float32 arrays with no names or shapes.
#pragma once

#include "ops/network.h"

// The file must fit the cfg exactly.
bool weights_load(Network *network, const char *path, Error *error);
// The file may also end after any layer, as a .conv.N file does. Layers from `layer_count` on keep
// the values that they had.
bool weights_load_backbone(Network *network, const char *path, int *layer_count, Error *error);
// The same, but the file may be for another number of classes if that leaves the first `wanted`
// layers as they are. Only those are then loaded.
bool weights_load_first(Network *network, const char *path, int wanted, int *layer_count,
                        Error *error);

enum { WEIGHTS_SEED = 1 }; // for a model that is given no weights

// Seeded weights, scaled so that activations stay finite at any depth. In a deep network the input
// fades, unless weights_balance follows.
bool weights_randomize(Network *network, uint64_t seed, Error *error);

// Writes layers 0 to layer_count - 1 and network->seen, atomically.
bool weights_save(const Network *network, int layer_count, const char *path, Error *error);
// Whether a file of weights that weights_randomize made from WEIGHTS_SEED can start with the value.
bool is_first_random_weight(float value);
