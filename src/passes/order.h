// What must run before what, and what a schedule does run before what.
#pragma once

#include "graph/graph.h"

// For each node, the earlier nodes that it has an edge from: one of the two writes what the other
// reads or writes. A node may be listed twice.
IntList *graph_find_edges(const Graph *graph);
void graph_free_edges(const Graph *graph, IntList *edges);

// For each stream, the last node on it that is sure to have finished, or -1.
typedef struct {
    int finished[MAX_STREAMS];
} Clock;

Clock clock_at_start(void);
// Adds what finishing `node`, which started at `its_start`, makes sure of.
void clock_include(Clock *clock, const Graph *graph, int node, const Clock *its_start);
// Each node's clock as it starts, from the streams and waits of a scheduled graph.
Clock *graph_start_clocks(const Graph *graph);

static inline bool clock_has_finished(const Clock *clock, const Graph *graph, int node) {
    return clock->finished[graph->nodes[node].stream] >= node;
}
