// Adding the optimiser to a training graph.
#pragma once

#include "ops/network.h"
#include "ops/update.h"

// Gives each parameter that learns its moments, and has the backward pass end in updates.
void graph_add_optimizer(Graph *graph);
