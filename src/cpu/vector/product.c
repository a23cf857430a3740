#include "cpu/vector/product.h"

// A tile of fewer than TILE_VECTORS has more rows, where there are registers for them.
enum { MOST_ROWS = LANES == 16 ? 8 : TILE_ROWS, LAST_ROWS = 4 };

// Rows past the last repeat it, and so write the same values to the same place.
INLINE void compute_tile(const Product *product, int first_row, int column, int rows, int vectors) {
    const size_t depth = (size_t)product->depth;
    const int last_row = product->rows - 1, columns_left = product->columns - column;
    const float *weights = product->weights + column * depth, *in[MOST_ROWS];
    const size_t out_pitch = product->out_pitch;
    float *const first_out = product->out + column;
    Vector sums[MOST_ROWS][TILE_VECTORS];
    FOR_UNROLLED (j, vectors) {
        Vector shift = load_shift(product->shift, column + j * LANES, columns_left - j * LANES);
        FOR_UNROLLED (i, rows)
            sums[i][j] = shift;
    }
    if (product->continues)
        FOR_UNROLLED (i, rows)
            FOR_UNROLLED (j, vectors)
                sums[i][j] =
                    load(first_out + min_int(first_row + i, last_row) * out_pitch + j * LANES);
    FOR_UNROLLED (i, rows)
        in[i] = product->in + min_int(first_row + i, last_row) * product->in_pitch;

    // The output is seldom in a cache, and its lines can arrive while the sums are taken.
    if (product->fetches_output)
        FOR_UNROLLED (i, rows)
            FOR_UNROLLED (j, vectors)
                __builtin_prefetch(first_out + min_int(first_row + i, last_row) * out_pitch +
                                   j * LANES);

    const size_t run = product->run ? (size_t)product->run : depth;
    for (size_t done = 0, first = 0; done < depth; done += run, first += product->run_pitch) {
#pragma GCC unroll 2
        for (size_t k = first; k < first + run; k++, weights += LANES) {
            Vector factors[TILE_VECTORS];
            FOR_UNROLLED (j, vectors)
                factors[j] = load(weights + j * depth * LANES);
            FOR_UNROLLED (i, rows) {
                FOR_UNROLLED (j, vectors)
                    sums[i][j] += in[i][k] * factors[j];
            }
        }
    }

    if (product->epilogue.is_swish)
        FOR_UNROLLED (i, rows)
            FOR_UNROLLED (j, vectors)
                sums[i][j] = vector_swish(sums[i][j]);
    const float slope = product->epilogue.slope;
    FOR_UNROLLED (i, rows) {
        float *out = first_out + min_int(first_row + i, last_row) * out_pitch;
        FOR_UNROLLED (j, vectors)
            store_first(out + j * LANES, leak(sums[i][j], slope),
                        j + 1 < vectors ? LANES : columns_left - j * LANES);
    }
}

INLINE void compute_panel(const Product *product, int column, int rows, int vectors) {
    int row = 0;
    for (; product->rows - row > LAST_ROWS; row += rows)
        compute_tile(product, row, column, rows, vectors);
    if (product->rows - row > 1)
        compute_tile(product, row, column, LAST_ROWS, vectors);
    else if (product->rows > row)
        compute_tile(product, row, column, 1, vectors);
}

// The panels are as wide as they can be, and as even.
void compute_product(const Product *product) {
    for (int column = 0, vectors; column < product->columns; column += vectors * LANES) {
        int left = divide_up(product->columns - column, LANES);
        vectors = divide_up(left, divide_up(left, TILE_VECTORS));
        if (vectors == TILE_VECTORS)
            compute_panel(product, column, TILE_ROWS, TILE_VECTORS);
        else if (TILE_VECTORS > 3 && vectors == 3)
            compute_panel(product, column, MOST_ROWS, 3);
        else if (vectors == 2)
            compute_panel(product, column, MOST_ROWS, 2);
        else
            compute_panel(product, column, MOST_ROWS, 1);
    }
}

// Each cut makes both sides read the same operand, so the longer side is cut first.
Grid plan_grid(int rows, int columns, int most_rows, int threads) {
    int row_tiles = divide_up(rows, TILE_ROWS), panels = divide_up(columns, 2 * LANES);
    Grid grid = {rows, columns, divide_up(row_tiles, max_int(most_rows / TILE_ROWS, 1)), 1};
    for (;;) {
        int blocks = block_count(&grid);
        bool can_cut_rows = grid.row_blocks < row_tiles;
        bool can_cut_columns = grid.column_blocks < panels;
        if (blocks % threads == 0 || blocks >= 8 * threads || !(can_cut_rows || can_cut_columns))
            return grid;
        if (!can_cut_rows || (can_cut_columns && block_columns(&grid) > 4 * block_rows(&grid)))
            grid.column_blocks++;
        else
            grid.row_blocks++;
    }
}

static Range even_share(int extent, int unit, int index, int shares) {
    int64_t units = divide_up(extent, unit);
    int first = (int)(units * index / shares) * unit;
    return (Range){first, min_int((int)(units * (index + 1) / shares) * unit, extent) - first};
}

Block grid_block(const Grid *grid, int item) {
    return (Block){even_share(grid->rows, TILE_ROWS, item % grid->row_blocks, grid->row_blocks),
                   even_share(grid->columns, LANES, item / grid->row_blocks, grid->column_blocks)};
}
