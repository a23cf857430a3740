// Maximum-weight bipartite matching on a sparse graph.
#pragma once

enum { UNMATCHED = -1 };

typedef struct {
    int row, column;
    float weight; // above 0
} Pairing;

// `pairings` come in the order of their rows. Gives each row's column or UNMATCHED, to be freed.
int *best_assignment(const Pairing *pairings, int count, int rows, int columns);
