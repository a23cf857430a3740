// A convolution as a product of pixels and filters, for each group. Unless the window is a single
// pixel, each block first gathers what its windows cover: as a padded band of the input's rows, in
// which windows overlap, or else window by window.
#include "cpu/vector/convolution.h"

// A block's rows should stay in the first cache, but must be many enough to repay fetching weights.
enum { BLOCK_FLOATS = 6 << 10, LEAST_ROWS = 96, MOST_GATHERED_FLOATS = 1 << 17 };
enum { CACHED_FLOATS = 160 << 10 };

// Both may write up to a vector too much, which the next call overwrites.
INLINE void copy_values(float *to, const float *from, int count) {
    for (int i = 0; i < count; i += LANES)
        store(to + i, load_first(from + i, count - i));
}

INLINE void clear_values(float *to, int count) {
    for (int i = 0; i < count; i += LANES)
        store(to + i, splat(0));
}

static void gather_taps(const Window *window, const View *input, int picture, int y, int x,
                        float *patch) {
    for (int v = 0; v < window->size; v++) {
        int row = window_source(window, y, window->stride_y, v);
        for (int u = 0; u < window->size; u++, patch += input->channels) {
            int column = window_source(window, x, window->stride_x, u);
            if (row >= 0 && row < input->height && column >= 0 && column < input->width)
                copy_values(patch, view_at(input, picture, row, column), input->channels);
            else
                clear_values(patch, input->channels);
        }
    }
}

static void gather_patches(const Convolution *convolution, const View *input, Range pixels,
                           float *patches) {
    const View *output = &convolution->output;
    for (int i = pixels.first; i < pixels.first + pixels.count;
         i++, patches += convolution->depth) {
        int row = i / output->width;
        gather_taps(&convolution->window, input, row / output->height, row % output->height,
                    i % output->width, patches);
    }
}

// Copies `columns` of one row of the input, with zeros for what lies outside.
static void copy_padded_row(const View *input, int picture, int y, Range columns, float *to) {
    int end = columns.first + columns.count, channels = input->channels;
    int first_inside = clamp_int(0, columns.first, end);
    int inside =
        y >= 0 && y < input->height ? clamp_int(input->width, first_inside, end) - first_inside : 0;
    int before = first_inside - columns.first, run = input->pitch == channels ? inside : 1;
    clear_values(to, before * channels);
    for (int x = 0; x < inside; x += run)
        copy_values(to + (size_t)(before + x) * channels,
                    view_at(input, picture, y, first_inside + x), run * channels);
    clear_values(to + (size_t)(before + inside) * channels,
                 (columns.count - before - inside) * channels);
}

static View group_input(const Convolution *convolution, int group) {
    View input = convolution->input;
    input.data = (float *)input.data + (size_t)group * convolution->channels;
    input.channels = convolution->channels;
    return input;
}

// Fills in all of the product but where its input lies, and computes it. The block's columns count
// within the group.
static void multiply_block(const Convolution *convolution, const float *packed, Product product,
                           int group, Block block) {
    Range filters = {group * convolution->packed_run + block.columns.first, block.columns.count};
    size_t first_packed = group * round_up(convolution->packed_run, LANES) + block.columns.first;
    product.rows = block.rows.count;
    product.depth = convolution->depth;
    product.columns = filters.count;
    product.weights = packed + first_packed * convolution->depth;
    product.out = view_pixel(&convolution->output, block.rows.first) + filters.first;
    product.out_pitch = (size_t)convolution->output.pitch;
    product.shift = convolution->shift ? convolution->shift + filters.first : NULL;
    product.epilogue = convolution->epilogue;
    product.fetches_output = true;
    compute_product(&product);
    finish_pixels(convolution, block.rows.first, block.rows.count, filters);
}

void convolve_pointwise(const Convolution *convolution, const float *packed) {
    Product product = {.in = convolution->input.data, .in_pitch = (size_t)convolution->input.pitch};
    Block all = {{0, (int)view_pixel_count(&convolution->output)},
                 {0, convolution->output.channels}};
    multiply_block(convolution, packed, product, 0, all);
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    int groups = convolution->window.groups, group = item % groups;
    Block block = grid_block(&convolution->grid, item / groups);
    View input = group_input(convolution, group);
    Product product = {.in = scratch, .in_pitch = (size_t)convolution->depth};
    if (window_is_pointwise(&convolution->window))
        product =
            (Product){.in = view_pixel(&input, block.rows.first), .in_pitch = (size_t)input.pitch};
    else
        gather_patches(convolution, &input, block.rows, scratch);
    multiply_block(convolution, kernel->buffer, product, group, block);
}

static int band_width(const Window *window, int pixels) {
    return (pixels - 1) * window->stride_x + window->size;
}

// An item is one row of the output, for one group. The grid cuts it into blocks.
static void convolve_row(const void *context, int item, float *band) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    int group = item % window->groups, row = item / window->groups;
    View input = group_input(convolution, group);
    for (int i = 0; i < block_count(&convolution->grid); i++) {
        Block block = grid_block(&convolution->grid, i);
        Range columns = {window_source(window, block.rows.first, window->stride_x, 0),
                         band_width(window, block.rows.count)};
        size_t band_pitch = (size_t)columns.count * input.channels;
        for (int v = 0; v < window->size; v++)
            copy_padded_row(&input, row / output->height,
                            window_source(window, row % output->height, window->stride_y, v),
                            columns, band + v * band_pitch);
        block.rows.first += row * output->width;
        multiply_block(convolution, kernel->buffer,
                       (Product){.in = band,
                                 .in_pitch = (size_t)window->stride_x * input.channels,
                                 .run = window->size * input.channels,
                                 .run_pitch = band_pitch},
                       group, block);
    }
}

// A row must be long enough to repay fetching the weights, unless they stay in the second cache.
// Both ways take their sums in the same order.
static bool suits_bands(const Convolution *convolution, int filters, int threads) {
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    bool is_cached = (size_t)convolution->depth * filters <= CACHED_FLOATS;
    return window->size > 1 && window->dilation == 1 && window->stride_x <= window->size &&
           output->width >= (is_cached ? 2 * TILE_ROWS : LEAST_ROWS * 3 / 4) &&
           output->batch * output->height * window->groups >= 2 * threads;
}

void plan_direct(Kernel *kernel, Convolution *convolution) {
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    int groups = window->groups, filters = output->channels / groups;
    int depth = convolution->depth, rows = BLOCK_FLOATS / (depth + filters);
    if ((size_t)depth * filters > BLOCK_FLOATS)
        rows = max_int(rows, min_int(LEAST_ROWS, MOST_GATHERED_FLOATS / depth));
    plan_packed_filters(kernel, convolution, filters);
    if (suits_bands(convolution, filters, kernel->team->threads)) {
        convolution->grid = plan_grid(output->width, filters, 2 * rows, 1);
        kernel->name = "banded";
        kernel->compute = (Job){convolve_row, output->batch * output->height * groups};
        kernel->scratch_floats = (size_t)band_width(window, block_rows(&convolution->grid)) *
                                     window->size * convolution->channels +
                                 LANES;
        return;
    }
    convolution->grid = plan_grid((int)view_pixel_count(output), filters, rows,
                                  divide_up(kernel->team->threads, groups));
    bool gathers = !window_is_pointwise(window);
    kernel->name = gathers ? "gathered" : "pointwise";
    kernel->compute = (Job){convolve_block, groups * block_count(&convolution->grid)};
    kernel->scratch_floats = gathers ? (size_t)block_rows(&convolution->grid) * depth + LANES : 0;
}
