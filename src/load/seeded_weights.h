// Seeded weights that behave like trained ones, for benchmarks and tests of deep networks.
#pragma once

#include "image/image.h"
#include "ops/network.h"

// Blotches of every size, as in a photograph.
bool synthetic_picture(Image *picture, Shape shape, Error *error);

// Runs the network once on the CPU, on the synthetic picture, and rescales each layer's weights so
// that the signal neither fades nor grows with depth. With `finds_objects`, the detection layers
// are also biased to find about as many objects in that picture as a street scene has.
bool weights_balance(Network *network, bool finds_objects, Error *error);
