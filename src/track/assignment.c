// The Hungarian method, with one shortest augmenting path for each row. A search visits only the
// columns that it can reach, so objects that lie apart cost nothing together.
#include "track/assignment.h"

#include <math.h>

#include "base/alloc.h"

typedef struct {
    double potential, distance;
    int row;          // that has it
    int reached_from; // a row, in the current search
    bool is_settled;
} Column;

typedef struct {
    const Pairing *pairings;
    int *first_pairings; // by row, and one more
    int real_columns;    // after them each row has its own, of weight 0, for staying unmatched
    Column *columns;
    double *row_potentials;
    int *matches;
    int *visited;
    int visited_count;
} Solver;

static void relax(Solver *solver, int row, double row_distance, int index, double weight) {
    Column *column = &solver->columns[index];
    double distance = row_distance - weight - solver->row_potentials[row] - column->potential;
    if (column->is_settled || distance >= column->distance)
        return;
    if (isinf(column->distance))
        solver->visited[solver->visited_count++] = index;
    column->distance = distance;
    column->reached_from = row;
}

// Dijkstra's search, up to the nearest free column.
static int find_free_column(Solver *solver, int row) {
    for (double distance = 0;;) {
        relax(solver, row, distance, solver->real_columns + row, 0);
        for (int i = solver->first_pairings[row]; i < solver->first_pairings[row + 1]; i++)
            relax(solver, row, distance, solver->pairings[i].column, solver->pairings[i].weight);
        int nearest = 0;
        distance = INFINITY;
        for (int i = 0; i < solver->visited_count; i++) {
            const Column *column = &solver->columns[solver->visited[i]];
            if (!column->is_settled && column->distance < distance) {
                distance = column->distance;
                nearest = solver->visited[i];
            }
        }
        row = solver->columns[nearest].row;
        if (row == UNMATCHED)
            return nearest;
        solver->columns[nearest].is_settled = true;
    }
}

static void add_row(Solver *solver, int row) {
    int end = find_free_column(solver, row);
    double length = solver->columns[end].distance;
    solver->row_potentials[row] += length;
    for (; solver->visited_count > 0; solver->visited_count--) {
        Column *column = &solver->columns[solver->visited[solver->visited_count - 1]];
        if (column->is_settled) {
            solver->row_potentials[column->row] += length - column->distance;
            column->potential -= length - column->distance;
        }
        column->is_settled = false;
        column->distance = INFINITY;
    }
    while (end != UNMATCHED) {
        int taker = solver->columns[end].row = solver->columns[end].reached_from;
        int released = solver->matches[taker];
        solver->matches[taker] = end;
        end = released;
    }
}

int *best_assignment(const Pairing *pairings, int count, int rows, int columns) {
    Solver solver = {.pairings = pairings,
                     .first_pairings = NEW_ARRAY(int, rows + 1),
                     .real_columns = columns,
                     .columns = NEW_ARRAY(Column, columns + rows),
                     .row_potentials = NEW_ARRAY(double, rows),
                     .matches = NEW_ARRAY(int, rows),
                     .visited = NEW_ARRAY(int, columns + rows)};
    for (int i = 0; i < count; i++)
        solver.first_pairings[pairings[i].row + 1]++;
    for (int i = 0; i < columns + rows; i++)
        solver.columns[i] = (Column){.distance = INFINITY, .row = UNMATCHED};
    for (int row = 0; row < rows; row++) {
        solver.first_pairings[row + 1] += solver.first_pairings[row];
        solver.matches[row] = UNMATCHED;
        add_row(&solver, row);
    }
    for (int row = 0; row < rows; row++)
        if (solver.matches[row] >= columns)
            solver.matches[row] = UNMATCHED;
    free(solver.first_pairings);
    free(solver.columns);
    free(solver.row_potentials);
    free(solver.visited);
    return solver.matches;
}
