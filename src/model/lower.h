// Turning a network's layers into the nodes of a graph. The network must outlive the graph.
#pragma once

#include "graph/training.h"
#include "model/network.h"

// A graph of the network that has only its input.
Graph *graph_for_network(const Network *network, int batch);
// The network as nodes, unfused. It need not have weights unless the graph is to run.
Graph *graph_lower(const Network *network, int batch, const int *kept_layers, int kept_count);

// The network's forward and loss nodes. Its weights must be loaded. Set `use_gradients`, and
// graph_compile adds the backward pass.
Graph *graph_lower_training(const Network *network, int batch);
// Prepares an empty graph for training.
void graph_begin_training(Graph *graph);
