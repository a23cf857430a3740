// A convolution as a product of pixels and filters, for each group. Unless the window is a single
// pixel, each block first gathers what its windows cover.
#include "cpu/vector/convolution.h"

// A block's rows should stay in the first cache, but must be many enough to repay fetching weights.
enum { BLOCK_FLOATS = 6 << 10, LEAST_ROWS = 96, MOST_GATHERED_FLOATS = 1 << 17 };

static bool is_pointwise(const Window *window) {
    return window->size == 1 && window->stride_x == 1 && window->stride_y == 1 &&
           window->padding == 0;
}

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

// Where a window lies inside a packed input, each of its rows is one run of values.
static void gather_row(const Window *window, const View *input, int picture, int y, Range columns,
                       float *patch) {
    const int size = window->size, run = size * input->channels, stride = window->stride_x;
    const int top = window_source(window, y, window->stride_y, 0), width = input->width;
    const size_t pitch = (size_t)input->pitch;
    bool has_runs = window->dilation == 1 && input->pitch == input->channels && top >= 0 &&
                    top + size <= input->height;
    const float *row = has_runs ? view_at(input, picture, top, 0) : NULL;
    int left = window_source(window, columns.first, stride, 0);
    for (int i = 0; i < columns.count; i++, left += stride, patch += (size_t)size * run) {
        if (!row || left < 0 || left + size > width)
            gather_taps(window, input, picture, y, columns.first + i, patch);
        else if (run <= LANES) // a network's first layer, where the loops would cost the most
            for (int v = 0; v < size; v++)
                store(patch + (size_t)v * run,
                      load_first(row + (v * (size_t)width + left) * pitch, run));
        else
            for (int v = 0; v < size; v++)
                copy_values(patch + (size_t)v * run, row + (v * (size_t)width + left) * pitch, run);
    }
}

static void gather_patches(const Convolution *convolution, const View *input, Range pixels,
                           float *patches) {
    const View *output = &convolution->output;
    for (int done = 0; done < pixels.count;) {
        int row = (pixels.first + done) / output->width, x = (pixels.first + done) % output->width;
        Range columns = {x, min_int(output->width - x, pixels.count - done)};
        gather_row(&convolution->window, input, row / output->height, row % output->height, columns,
                   patches + (size_t)done * convolution->depth);
        done += columns.count;
    }
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    int groups = convolution->window.groups, group = item % groups;
    Block block = grid_block(&convolution->grid, item / groups);
    Range filters = {group * convolution->packed_run + block.columns.first, block.columns.count};
    size_t first_packed = group * round_up(convolution->packed_run, LANES) + block.columns.first;
    View input = convolution->input;
    input.data = (float *)input.data + (size_t)group * convolution->channels;
    input.channels = convolution->channels;
    bool gathers = !is_pointwise(&convolution->window);
    if (gathers)
        gather_patches(convolution, &input, block.rows, scratch);
    compute_product(
        &(Product){.rows = block.rows.count,
                   .depth = convolution->depth,
                   .columns = filters.count,
                   .in = gathers ? scratch : view_pixel(&input, block.rows.first),
                   .weights = kernel->buffer + first_packed * convolution->depth,
                   .out = view_pixel(&convolution->output, block.rows.first) + filters.first,
                   .in_pitch = gathers ? convolution->depth : input.pitch,
                   .out_pitch = convolution->output.pitch,
                   .shift = convolution->shift ? convolution->shift + filters.first : NULL,
                   .epilogue = convolution->epilogue,
.fetches_output = true});
    finish_pixels(convolution, block.rows.first, block.rows.count, filters);
}

void plan_direct(Kernel *kernel, Convolution *convolution) {
    int groups = convolution->window.groups, filters = convolution->output.channels / groups;
    int depth = convolution->depth, rows = BLOCK_FLOATS / (depth + filters);
    if ((size_t)depth * filters > BLOCK_FLOATS)
        rows = max_int(rows, min_int(LEAST_ROWS, MOST_GATHERED_FLOATS / depth));
    convolution->grid = plan_grid((int)view_pixel_count(&convolution->output), filters, rows,
                                  divide_up(kernel->team->threads, groups));
    bool gathers = !is_pointwise(&convolution->window);
    kernel->name = gathers ? "gathered" : "pointwise";
    kernel->compute = (Job){convolve_block, groups * block_count(&convolution->grid)};
    kernel->scratch_floats = gathers ? (size_t)block_rows(&convolution->grid) * depth + LANES : 0;
    plan_packed_filters(kernel, convolution, filters);
}
