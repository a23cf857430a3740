// Darknet's stock cfgs, from the shared folder. Both functions skip the test if it is absent.
#pragma once

#include "ops/network.h"

enum { STOCK_CFGS = 95, RUNNABLE_STOCK_CFGS = 73 };

// The paths of those that nn runs, or of the others. The list ends with NULL.
const char **stock_cfgs(bool runnable);
// What the error says of a cfg that nn does not run, or NULL.
const char *stock_cfg_refusal(const char *path);

// The network without weights, at the smallest size that it takes.
Network *small_stock_network(const char *path);
