// Judges a scheduled and planned graph by brute force. It shares no code with the passes.
#pragma once

#include "graph/graph.h"

// Each describes the first fault that it finds, or gives NULL.
const char *find_unordered_edge(const Graph *graph);
const char *find_redundant_wait(const Graph *graph);
const char *find_shared_live_bytes(const Graph *graph);

// Fails the test on any of the three.
void check_plan(const Graph *graph);
