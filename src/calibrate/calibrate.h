// Calibration for int8: the range of each convolution's input, measured on pictures.
#pragma once

#include "ops/network.h"

// `input` is anything that inputs_open takes. It replaces the network's int8_range keys.
bool calibrate_network(Network *network, const char *input, Error *error);
// For a benchmark, whose results do not matter.
bool calibrate_on_synthetic_picture(Network *network, Error *error);
