// The arithmetic and memory traffic of a node.
#pragma once

#include "graph/graph.h"

// For the whole batch.
double node_flops(const Graph *graph, const Node *node);
double node_bytes(const Graph *graph, const Node *node);
