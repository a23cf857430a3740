// 3x3 convolutions of stride 2, with a quarter fewer products. Along a row, the two outer taps read
// the even columns as a filter of size 2 and stride 1, which Winograd's F(4, 2) does in 5 products
// instead of 8, with the points 0, 1, -1, 2 and infinity. The middle tap reads the odd columns.
#include "cpu/vector/convolution.h"

// A strip is four neighbouring outputs. Each position, and the middle tap, is a matrix product
// whose depth is the window's three rows times the channels.
enum { SIZE = 3, STRIDE = 2, OUTPUTS = 4, POSITIONS = 5, MIDDLE = POSITIONS };

enum { LEAST_CHANNELS = 32, MOST_FILTER_FLOATS = 640 << 10, BLOCK_STRIPS = 4 * TILE_ROWS };

static int depth_of(const Convolution *convolution) {
    return SIZE * convolution->channels;
}

// The weights of one product, from a filter on.
static float *weights_of(const Kernel *kernel, int product, int first_filter) {
    const Convolution *convolution = kernel->details;
    return kernel->buffer +
           ((size_t)product * convolution->output.channels + first_filter) * depth_of(convolution);
}

static void transform_filters(const void *context, int item, float *packed) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    size_t tap = (size_t)convolution->channels * LANES;
    pack_filters(convolution, (Range){item * LANES, LANES}, packed);
    for (size_t v = 0; v < SIZE; v++) {
        for (size_t i = 0; i < tap; i += LANES) {
            const float *row = packed + v * SIZE * tap + i;
            Vector left = load(row), right = load(row + 2 * tap);
            const Vector values[] = {
                left / 2, (left + right) / -2, (right - left) / 6, (left + 2 * right) / 6,
                right,    load(row + tap)};
            for (int product = 0; product <= MIDDLE; product++)
                store(weights_of(kernel, product, item * LANES) + v * tap + i, values[product]);
        }
    }
}

// Where a block keeps its matrices: [position][strip][depth], [pixel][depth],
// [position][strip][filter].
typedef struct {
    size_t depth, even_spacing, odd_at, sum_spacing, sums_at, end;
} Layout;

static Layout layout_of(const Convolution *convolution) {
    size_t strips = (size_t)block_rows(&convolution->grid), depth = (size_t)depth_of(convolution);
    Layout layout = {.depth = depth,
                     .even_spacing = strips * depth + LANES,
                     .sum_spacing = strips * block_columns(&convolution->grid) + LANES};
    layout.odd_at = POSITIONS * layout.even_spacing;
    layout.sums_at = layout.odd_at + OUTPUTS * strips * depth;
    layout.end = layout.sums_at + POSITIONS * layout.sum_spacing;
    return layout;
}

INLINE void read_row(const View *input, const float *row, int left, const Layout *layout,
                     float *even, float *odd, bool is_inside) {
    for (int c = 0; c < input->channels; c += LANES) {
        Vector d[POSITIONS + OUTPUTS];
        FOR_UNROLLED (u, POSITIONS + OUTPUTS)
            d[u] = is_inside || (row && left + u >= 0 && left + u < input->width)
                       ? load(row + (ptrdiff_t)(left + u) * input->pitch + c)
                       : splat(0);
        Vector step = d[6] - d[2];
        const Vector values[] = {2 * (d[0] - d[4]) + step, step - d[2] - d[4],
                                 step + 3 * (d[2] - d[4]), step, d[8] - d[4] - 2 * step};
        FOR_UNROLLED (i, POSITIONS)
            store(even + i * layout->even_spacing + c, values[i]);
        FOR_UNROLLED (i, OUTPUTS)
            store(odd + i * layout->depth + c, d[2 * i + 1]);
    }
}

static void read_strip(const Convolution *convolution, int strip, Layout layout, float *even,
                       float *odd) {
    const View input = convolution->input, *output = &convolution->output;
    int row = strip * OUTPUTS / output->width;
    int left = window_source(&convolution->window, strip * OUTPUTS % output->width, STRIDE, 0);
    for (int v = 0; v < SIZE; v++, even += input.channels, odd += input.channels) {
        int y = window_source(&convolution->window, row % output->height, STRIDE, v);
        const float *pixels =
            y >= 0 && y < input.height ? view_at(&input, row / output->height, y, 0) : NULL;
        if (pixels && left >= 0 && left + POSITIONS + OUTPUTS <= input.width)
            read_row(&input, pixels, left, &layout, even, odd, true);
        else
            read_row(&input, pixels, left, &layout, even, odd, false);
    }
}

// Writes the outer taps' sums and the shift, for the middle tap's product to continue from.
static void write_strip(const Convolution *convolution, int strip, Range filters, const float *sums,
                        size_t spacing) {
    size_t pitch = (size_t)convolution->output.pitch;
    float *out = view_pixel(&convolution->output, (size_t)strip * OUTPUTS) + filters.first;
    for (int c = 0; c < filters.count; c += LANES) {
        Vector m[POSITIONS], shift = load_shift(convolution->shift, filters.first + c, LANES);
        FOR_UNROLLED (i, POSITIONS)
            m[i] = load(sums + i * spacing + c);
        Vector sum = m[1] + m[2] + shift, difference = m[1] - m[2] + shift;
        store(out + c, m[0] + sum + m[3]);
        store(out + pitch + c, difference + 2 * m[3]);
        store(out + 2 * pitch + c, sum + 4 * m[3]);
        store(out + 3 * pitch + c, difference + 8 * m[3] + m[4]);
    }
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    const Layout layout = layout_of(convolution);
    Block block = grid_block(&convolution->grid, item);
    Range strips = block.rows, filters = block.columns;
    float *odd = scratch + layout.odd_at, *sums = scratch + layout.sums_at;
    for (size_t i = 0; i < (size_t)strips.count; i++)
        read_strip(convolution, strips.first + (int)i, layout, scratch + i * layout.depth,
                   odd + i * OUTPUTS * layout.depth);
    Product product = {.rows = strips.count,
                       .depth = (int)layout.depth,
                       .columns = filters.count,
                       .in_pitch = layout.depth,
                       .out_pitch = (size_t)filters.count,
                       .epilogue = LINEAR_EPILOGUE};
    for (int position = 0; position < POSITIONS; position++) {
        product.in = scratch + position * layout.even_spacing;
        product.weights = weights_of(kernel, position, filters.first);
        product.out = sums + position * layout.sum_spacing;
        compute_product(&product);
    }
    for (int i = 0; i < strips.count; i++)
        write_strip(convolution, strips.first + i, filters, sums + (size_t)i * filters.count,
                    layout.sum_spacing);
    size_t first_pixel = (size_t)strips.first * OUTPUTS;
    product.rows *= OUTPUTS;
    product.in = odd;
    product.weights = weights_of(kernel, MIDDLE, filters.first);
    product.out = view_pixel(&convolution->output, first_pixel) + filters.first;
    product.out_pitch = (size_t)convolution->output.pitch;
    product.epilogue = convolution->epilogue;
    product.continues = true;
    compute_product(&product);
    finish_pixels(convolution, first_pixel, product.rows, filters);
}

// Transformed filters are twice the size, and large ones would have to come from memory.
bool plan_strided_winograd(Kernel *kernel, Convolution *convolution) {
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    size_t filter_floats = (size_t)(MIDDLE + 1) * depth_of(convolution) * output->channels;
    if (window->size != SIZE || window->stride_x != STRIDE || window->stride_y != STRIDE ||
        window->dilation != 1 || window->groups != 1 || convolution->channels < LEAST_CHANNELS ||
        convolution->channels % LANES || output->channels % LANES || output->width % OUTPUTS ||
        filter_floats > MOST_FILTER_FLOATS)
        return false;
    convolution->grid = plan_grid((int)view_pixel_count(output) / OUTPUTS, output->channels,
                                  BLOCK_STRIPS, kernel->team->threads);
    kernel->name = "strided Winograd";
    kernel->pack = (Job){transform_filters, output->channels / LANES};
    kernel->compute = (Job){convolve_block, block_count(&convolution->grid)};
    kernel->buffer_floats = filter_floats;
    kernel->scratch_floats = layout_of(convolution).end;
    return true;
}
