// Making a network from a cfg, and changing its size.
#pragma once

#include "ops/network.h"

// Each override is "SECTION.KEY=VALUE", as --set takes it.
Network *network_load(const char *cfg_path, const char *const *overrides, int override_count,
                      Error *error);
// Takes ownership of the cfg, also when it fails.
Network *network_create(Cfg *cfg, const char *const *overrides, int override_count, Error *error);
void network_free(Network *network);

// Fails on a bad value that only training reads, and warns of each key that nn trains without.
bool network_check_training_keys(const Network *network, Error *error);

// Recomputes the shapes for another input size. A failure leaves the old size.
bool network_resize(Network *network, int width, int height, Error *error);
