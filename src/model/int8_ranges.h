// A network's int8_range keys, which are its calibration.
#pragma once

#include "ops/network.h"

// In the cfg too. A range that is not set removes the key.
void network_set_int8_range(Network *network, int layer, Interval range);
void network_clear_int8_ranges(Network *network);
bool network_has_int8_ranges(const Network *network);
