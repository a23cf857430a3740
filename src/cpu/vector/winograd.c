// 3x3 convolutions by Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity. A patch
// of 6x6 pixels gives 4x4 outputs for 36 products instead of 144. Each of the 36 positions is a
// matrix product of its own, whose rows are the patches.
#include "cpu/vector/product.h"

enum { SIZE = 3, OUTPUTS = 4, PATCH = 6, POSITIONS = PATCH * PATCH };

// The weights grow fourfold, so a picture needs enough patches to repay reading them.
enum { LEAST_PATCHES = 16, LEAST_CHANNELS = 16 };
// A block should stay in the second cache, unless weights that do not fit there ask for more rows.
enum { BLOCK_FLOATS = 96 << 10, LARGE_WEIGHT_FLOATS = 256 << 10, ROWS_FOR_LARGE_WEIGHTS = 56 };

// Each transform works along one axis, on values `step` apart.
INLINE void transform_filter(const Vector *g, Vector *out, size_t step) {
    Vector outer = g[0] + g[2 * step], weighted = g[0] * (1 / 24.F) + g[2 * step] * (1 / 6.F);
    out[0] = g[0] * (1 / 4.F);
    out[step] = (outer + g[step]) * (-1 / 6.F);
    out[2 * step] = (outer - g[step]) * (-1 / 6.F);
    out[3 * step] = weighted + g[step] * (1 / 12.F);
    out[4 * step] = weighted - g[step] * (1 / 12.F);
    out[5 * step] = g[2 * step];
}

INLINE void transform_input(Vector *d, size_t step) {
    Vector even = d[4 * step] - 4 * d[2 * step], odd = d[3 * step] - 4 * d[step];
    Vector near_even = d[4 * step] - d[2 * step], near_odd = d[3 * step] - d[step];
    d[0] = 4 * d[0] - 5 * d[2 * step] + d[4 * step];
    d[5 * step] += 4 * d[step] - 5 * d[3 * step];
    d[step] = even + odd;
    d[2 * step] = even - odd;
    d[3 * step] = near_even + 2 * near_odd;
    d[4 * step] = near_even - 2 * near_odd;
}

INLINE void transform_output(Vector *m, size_t step) {
    Vector near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step];
    Vector far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step];
    m[0] += near_sum + far_sum;
    m[step] = near_difference + 2 * far_difference;
    m[2 * step] = near_sum + 4 * far_sum;
    m[3 * step] = near_difference + 8 * far_difference + m[5 * step];
}

static size_t weights_per_position(const Step *step) {
    return (size_t)round_up(step->outputs[0].channels, LANES) *
           step->inputs[CONVOLUTION_INPUT].channels;
}

static void pack_item(const void *context, int item, float *filters) {
    const Kernel *kernel = context;
    size_t channels = (size_t)kernel->step->inputs[CONVOLUTION_INPUT].channels;
    size_t spacing = weights_per_position(kernel->step);
    float *packed = kernel->packed + item * channels * LANES;
    pack_filters(kernel->step, item * LANES, filters);
    for (size_t v = 0; v < PATCH; v++) { // a row at a time: few enough streams for the cache
        for (size_t c = 0; c < channels; c++) {
            Vector across[SIZE], row[PATCH];
            FOR_UNROLLED (u, SIZE) {
                Vector taps[SIZE], down[PATCH];
                FOR_UNROLLED (i, SIZE)
                    taps[i] = load(filters + ((i * SIZE + u) * channels + c) * LANES);
                transform_filter(taps, down, 1);
                across[u] = down[v];
            }
            transform_filter(across, row, 1);
            FOR_UNROLLED (u, PATCH)
                store(packed + (v * PATCH + u) * spacing + c * LANES, row[u]);
        }
    }
}

// The first output pixel of a patch.
typedef struct {
    int picture, y, x;
} Corner;

static int patches_per_picture(const View *output) {
    return divide_up(output->height, OUTPUTS) * divide_up(output->width, OUTPUTS);
}

static Corner corner_of(const View *output, int patch) {
    int across = divide_up(output->width, OUTPUTS), index = patch % patches_per_picture(output);
    return (Corner){patch / patches_per_picture(output), index / across * OUTPUTS,
                    index % across * OUTPUTS};
}

// A block's transformed values are [position][patch][channel]. One more line between positions
// keeps them out of each other's cache sets.
static size_t position_spacing(int patches, int channels) {
    return (size_t)patches * round_up(channels, LANES) + 16;
}

static void read_patch(const View *input, int padding, Corner corner, float *to, size_t spacing) {
    const float *pixels[PATCH][PATCH];
    for (int v = 0, y = corner.y - padding; v < PATCH; v++, y++)
        for (int u = 0, x = corner.x - padding; u < PATCH; u++, x++)
            pixels[v][u] = y >= 0 && y < input->height && x >= 0 && x < input->width
                               ? view_at(input, corner.picture, y, x)
                               : NULL;
    FOR_VECTORS (c, count, input->channels) {
        Vector values[POSITIONS];
        FOR_UNROLLED (u, PATCH) {
            FOR_UNROLLED (v, PATCH)
                values[v * PATCH + u] =
                    pixels[v][u] ? load_first(pixels[v][u] + c, count) : splat(0);
            transform_input(&values[u], PATCH);
        }
        float *next = to + c;
        FOR_UNROLLED (v, PATCH) {
            transform_input(&values[v * PATCH], 1);
            FOR_UNROLLED (u, PATCH) {
                store(next, values[v * PATCH + u]);
                next += spacing;
            }
        }
    }
}

static void write_patch(const Epilogue *epilogue, Corner corner, Range filters, const float *from,
                        size_t spacing) {
    const View output = *epilogue->output;
    const float slope = epilogue->slope;
    int height = min_int(output.height - corner.y, OUTPUTS);
    int width = min_int(output.width - corner.x, OUTPUTS);
    FOR_VECTORS (c, count, filters.count) {
        Vector values[POSITIONS], shift = load_shift(epilogue->shift, filters.first + c, count);
        const float *next = from + c;
        FOR_UNROLLED (v, PATCH) {
            FOR_UNROLLED (u, PATCH) {
                values[v * PATCH + u] = load(next);
                next += spacing;
            }
            transform_output(&values[v * PATCH], 1);
        }
        FOR_UNROLLED (u, OUTPUTS) {
            transform_output(&values[u], PATCH);
            FOR_UNROLLED (v, OUTPUTS) {
                if (u < width && v < height)
                    store_first(view_at(&output, corner.picture, corner.y + v, corner.x + u) +
                                    filters.first + c,
                                leak(values[v * PATCH + u] + shift, slope), count);
            }
        }
    }
    for (int v = 0; v < height; v++)
        finish_pixels(epilogue, view_pixel_index(&output, corner.picture, corner.y + v, corner.x),
                      width, filters);
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Step *step = kernel->step;
    const View *input = &step->inputs[CONVOLUTION_INPUT], *output = &step->outputs[0];
    Block block = grid_block(&kernel->grid, item);
    size_t in_spacing = position_spacing(block.rows.count, input->channels);
    size_t out_spacing = position_spacing(block.rows.count, block.columns.count);
    float *patches = scratch, *sums = scratch + POSITIONS * in_spacing;
    Product product = {.rows = block.rows.count,
                       .depth = input->channels,
                       .columns = round_up(block.columns.count, LANES),
                       .in_pitch = round_up(input->channels, LANES),
                       .out_pitch = round_up(block.columns.count, LANES),
                       .slope = 1};
    for (int i = 0, padding = convolution_window(step)->padding; i < block.rows.count; i++)
        read_patch(input, padding, corner_of(output, block.rows.first + i),
                   patches + i * product.in_pitch, in_spacing);
    for (int position = 0; position < POSITIONS; position++) {
        product.in = patches + position * in_spacing;
        product.out = sums + position * out_spacing;
        product.weights = kernel->packed + position * weights_per_position(step) +
                          (size_t)block.columns.first * input->channels;
        compute_product(&product);
    }
    Epilogue epilogue = epilogue_of(step);
    for (int i = 0; i < block.rows.count; i++)
        write_patch(&epilogue, corner_of(output, block.rows.first + i), block.columns,
                    sums + i * product.out_pitch, out_spacing);
}

// The choice does not depend on the batch or the threads, so neither changes a picture's result.
static bool suits_winograd(const Step *step) {
    const Window *window = convolution_window(step);
    return window && window->size == SIZE && window->stride_x == 1 && window->stride_y == 1 &&
           window->dilation == 1 && window->groups == 1 &&
           step->inputs[CONVOLUTION_INPUT].channels >= LEAST_CHANNELS &&
           patches_per_picture(&step->outputs[0]) > LEAST_PATCHES;
}

bool plan_winograd(Kernel *kernel) {
    const Step *step = kernel->step;
    if (!suits_winograd(step))
        return false;
    const View *output = &step->outputs[0];
    int channels = step->inputs[CONVOLUTION_INPUT].channels;
    int rows = BLOCK_FLOATS / POSITIONS / (channels + output->channels);
    kernel->name = "Winograd";
    kernel->pack = (Job){pack_item, divide_up(output->channels, LANES)};
    kernel->packed_floats = POSITIONS * weights_per_position(step);
    if (kernel->packed_floats > LARGE_WEIGHT_FLOATS)
        rows = max_int(rows, ROWS_FOR_LARGE_WEIGHTS);
    Grid grid = kernel->grid = plan_grid(output->batch * patches_per_picture(output),
                                         output->channels, rows, kernel->team->threads);
    kernel->compute = (Job){convolve_block, grid.row_blocks * grid.column_blocks};
    kernel->scratch_floats =
        POSITIONS * (position_spacing(block_rows(&grid), channels) +
                     position_spacing(block_rows(&grid), block_columns(&grid)));
    return true;
}
