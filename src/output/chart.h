// Charts as SVG, which any browser shows.
#pragma once

#include <stdio.h>

#include "base/error.h"

// An SVG file, or an element of an HTML page.
typedef enum { SVG_FILE, SVG_INLINE } SvgKind;

// Users' text as the content of an SVG or HTML element. What XML cannot hold becomes '?'.
void print_markup_text(FILE *stream, const char *text);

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
void chart_print_plots(FILE *svg, SvgKind kind, const Plot *plots, int count);
bool chart_write_plots(const char *path, const Plot *plots, int count, Error *error);

// A square table of counts, shaded by each cell's share of its row.
typedef struct {
    const char *title;
    const char *const *names;
    const int *cells;
    int size;
} Matrix;

void chart_print_matrix(FILE *svg, SvgKind kind, const Matrix *matrix);
