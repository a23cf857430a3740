// The name= key: turning the names that keys refer to into layer numbers.
#pragma once

#include "ops/network.h"

// For a network whose keys have all been read.
bool network_resolve_names(Network *network, Error *error);
