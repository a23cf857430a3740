// Charts as SVG, which any browser shows.
#pragma once

#include "base/error.h"

typedef struct {
    float x, y;
} Point;

typedef struct {
    const char *name;
    const Point *points;
    int count;
} Series;

// Both axes start at 0. Points above the top are drawn on it.
typedef struct {
    const char *title, *x_title;
    double x_end, y_end;
    const Series *series;
    int series_count;
} Plot;

// The plots stand one below another.
bool chart_write_plots(const char *path, const Plot *plots, int count, Error *error);

// A square table of counts, shaded by each cell's share of its row.
typedef struct {
    const char *title;
    const char *const *names;
    const int *cells;
    int size;
} Matrix;

bool chart_write_matrix(const char *path, const Matrix *matrix, Error *error);
