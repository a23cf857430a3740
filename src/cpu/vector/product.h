// The matrix product at the heart of dense convolutions.
#pragma once

#include <stdbool.h>

#include "base/numbers.h"
#include "cpu/vector/activate.h"

#define compute_product FOR_SET(compute_product)
#define plan_grid FOR_SET(plan_grid)
#define grid_block FOR_SET(grid_block)

// A tile's sums fill three quarters of the registers.
enum { TILE_ROWS = 6, TILE_VECTORS = LANES == 16 ? 4 : 2 };

// out = epilogue(in * weights + shift)
typedef struct {
    int rows, depth, columns;
    const float *in;      // [rows][depth]
    const float *weights; // [columns / LANES][depth][LANES]
    float *out;           // [rows][columns]
    size_t in_pitch, out_pitch;
    int run; // unless it is 0, a row of `in` is runs of this many values, `run_pitch` apart
    size_t run_pitch;
    const float *shift; // may be NULL
    Epilogue epilogue;
    bool fetches_output;
    bool continues; // the sums start from `out`, which has whole vectors, and not from the shift
} Product;

INLINE Vector load_shift(const float *shift, int first, int count) {
    return shift ? load_first(shift + first, count) : splat(0);
}

void compute_product(const Product *product);

// A matrix that is cut into blocks of whole tiles, one for each item of a job.
typedef struct {
    int rows, columns, row_blocks, column_blocks;
} Grid;

// Blocks of at most `most_rows`, and enough of them for the threads. How the matrix is cut does not
// change any sum.
Grid plan_grid(int rows, int columns, int most_rows, int threads);

typedef struct {
    int first, count;
} Range;

typedef struct {
    Range rows, columns;
} Block;

Block grid_block(const Grid *grid, int item);

static inline int block_count(const Grid *grid) {
    return grid->row_blocks * grid->column_blocks;
}

// What a block takes at most.
static inline int block_rows(const Grid *grid) {
    return divide_up(divide_up(grid->rows, TILE_ROWS), grid->row_blocks) * TILE_ROWS;
}

static inline int block_columns(const Grid *grid) {
    return divide_up(divide_up(grid->columns, LANES), grid->column_blocks) * LANES;
}
