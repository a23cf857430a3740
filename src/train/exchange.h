// Data-parallel training. Each rank takes a run of an iteration's mini-batches and adds its
// gradients up in buckets. In its last mini-batch each bucket is summed over the ranks as soon as
// it is full, and then updates its weights, while the backward pass goes on.
#pragma once

#include "graph/training.h"
#include "ops/collective.h"
#include "ranks/ranks.h"

// For a graph that has its optimiser. The graph for the last of a rank's mini-batches must lend its
// memory to the graph for the others.
void graph_add_exchange(Graph *graph, Ranks *ranks, int subdivisions, bool is_last);
