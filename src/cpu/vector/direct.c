// A dense convolution as a product of pixels and filters. Unless the window is a single pixel, each
// block first gathers what its windows cover.
#include "cpu/vector/product.h"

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
static void gather_row(const Window *shared_window, const View *shared_input, int picture, int y,
                       Range columns, float *patch) {
    const Window window = *shared_window; // copies, which no store can alias
    const View input = *shared_input;
    int run = window.size * input.channels, top = window_source(&window, y, window.stride_y, 0);
    bool has_runs = window.dilation == 1 && input.pitch == input.channels && top >= 0 &&
                    top + window.size <= input.height;
    for (int x = columns.first; x < columns.first + columns.count; x++) {
        int left = window_source(&window, x, window.stride_x, 0);
        if (has_runs && left >= 0 && left + window.size <= input.width)
            for (int v = 0; v < window.size; v++)
                copy_values(patch + (size_t)v * run, view_at(&input, picture, top + v, left), run);
        else
            gather_taps(shared_window, shared_input, picture, y, x, patch);
        patch += (size_t)window.size * run;
    }
}

static void gather_patches(const Step *step, const Window *window, Range pixels, float *patches) {
    const View *output = &step->outputs[0];
    for (int done = 0; done < pixels.count;) {
        int row = (pixels.first + done) / output->width, x = (pixels.first + done) % output->width;
        Range columns = {x, min_int(output->width - x, pixels.count - done)};
        gather_row(window, &step->inputs[CONVOLUTION_INPUT], row / output->height,
                   row % output->height, columns, patches + (size_t)done * filter_depth(step));
        done += columns.count;
    }
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Step *step = kernel->step;
    const Window *window = convolution_window(step);
    const View *input = &step->inputs[CONVOLUTION_INPUT], *output = &step->outputs[0];
    Block block = grid_block(&kernel->grid, item);
    Epilogue epilogue = epilogue_of(step);
    int depth = filter_depth(step), first_filter = block.columns.first;
    bool gathers = !is_pointwise(window);
    if (gathers)
        gather_patches(step, window, block.rows, scratch);
    compute_product(&(Product){.rows = block.rows.count,
                               .depth = depth,
                               .columns = block.columns.count,
                               .in = gathers ? scratch : view_pixel(input, block.rows.first),
                               .weights = kernel->packed + (size_t)first_filter * depth,
                               .out = view_pixel(output, block.rows.first) + first_filter,
                               .in_pitch = gathers ? depth : input->pitch,
                               .out_pitch = output->pitch,
                               .shift = epilogue.shift ? epilogue.shift + first_filter : NULL,
                               .slope = epilogue.slope});
    finish_pixels(&epilogue, block.rows.first, block.rows.count, block.columns);
}

bool plan_direct(Kernel *kernel) {
    const Window *window = convolution_window(kernel->step);
    if (!window || window->groups != 1)
        return false;
    const View *output = &kernel->step->outputs[0];
    int depth = filter_depth(kernel->step), rows = BLOCK_FLOATS / (depth + output->channels);
    if ((size_t)depth * output->channels > BLOCK_FLOATS)
        rows = max_int(rows, min_int(LEAST_ROWS, MOST_GATHERED_FLOATS / depth));
    kernel->name = is_pointwise(window) ? "pointwise" : "gathered";
    kernel->grid =
        plan_grid((int)view_pixel_count(output), output->channels, rows, kernel->team->threads);
    kernel->compute = (Job){convolve_block, kernel->grid.row_blocks * kernel->grid.column_blocks};
    if (!is_pointwise(window))
        kernel->scratch_floats = (size_t)block_rows(&kernel->grid) * depth + LANES;
    plan_packed_filters(kernel);
    return true;
}
