// Convolutions with one filter for each channel. An item is one row of the output.
#include "cpu/vector/convolution.h"

enum { MOST_UNROLLED_SIZE = 5 };

typedef struct {
    Convolution convolution; // a copy, which no store can alias
    const float *weights;
    float *out;
    int y, row_mask;
    Range taps; // the window's rows that lie inside the input
} Row;

INLINE const float *input_row(const Row *row, int tap) {
    const Window *window = &row->convolution.window;
    return view_at(&row->convolution.input, 0,
                   window_source(window, row->y, window->stride_y, tap) & row->row_mask, 0);
}

INLINE void store_output(const Row *row, int x, int c, int count, Vector sum) {
    store_first(row->out + (size_t)x * row->convolution.output.pitch + c,
                leak(sum, row->convolution.epilogue.slope), count);
}

// A window slides along the row, in `count` channels from c on. Each input is loaded once, and
// added to all the outputs that cover it: sums[k] is that of output x + k.
INLINE void slide_window(const Row *row, int c, int count, int size, int stride) {
    static const float zeros[LANES];
    const Convolution *convolution = &row->convolution;
    const int pending = divide_up(size, stride), padding = convolution->window.padding;
    const Vector shift = load_shift(convolution->shift, c, count);
    Vector weights[MOST_UNROLLED_SIZE][MOST_UNROLLED_SIZE], sums[MOST_UNROLLED_SIZE];
    const float *in[MOST_UNROLLED_SIZE];
    size_t pitches[MOST_UNROLLED_SIZE];
    FOR_UNROLLED (v, size) {
        bool is_inside = v >= row->taps.first && v < row->taps.first + row->taps.count;
        in[v] = is_inside ? input_row(row, v) + c : zeros;
        pitches[v] = is_inside ? (size_t)convolution->input.pitch : 0;
        FOR_UNROLLED (u, size)
            weights[v][u] = load(row->weights + ((size_t)c * size + (size_t)v * LANES) * size +
                                 (size_t)u * LANES);
        sums[v] = shift;
    }
    for (int x = 1 - pending; x < convolution->output.width; x++) {
        FOR_UNROLLED (step, stride) {
            const int tap = size - stride + step, column = x * stride + tap - padding;
            if ((unsigned)column >= (unsigned)convolution->input.width)
                continue;
            FOR_UNROLLED (v, size) {
                Vector value = load_first(in[v] + column * pitches[v], count);
                FOR_UNROLLED (k, pending) {
                    if (k * stride <= tap)
                        sums[k] += value * weights[v][tap - k * stride];
                }
            }
        }
        if (x >= 0)
            store_output(row, x, c, count, sums[0]);
        FOR_UNROLLED (k, pending)
            sums[k] = k + 1 < pending ? sums[k + 1] : shift;
    }
}

INLINE void slide_windows(const Row *row, int size, int stride) {
    int channels = row->convolution.input.channels, c = 0;
    for (; c + LANES <= channels; c += LANES)
        slide_window(row, c, LANES, size, stride);
    if (c < channels)
        slide_window(row, c, channels - c, size, stride);
}

// For any window.
INLINE void convolve_pixel(const Row *row, int x) {
    const Convolution *convolution = &row->convolution;
    int size = convolution->window.size;
    FOR_VECTORS (c, count, convolution->input.channels) {
        const float *weights = row->weights + (size_t)c * size * size;
        Vector sum = load_shift(convolution->shift, c, count);
        for (int v = row->taps.first; v < row->taps.first + row->taps.count; v++) {
            for (int u = 0; u < size; u++) {
                int column =
                    window_source(&convolution->window, x, convolution->window.stride_x, u);
                if (column >= 0 && column < convolution->input.width)
                    sum += load_first(input_row(row, v) +
                                          (size_t)column * convolution->input.pitch + c,
                                      count) *
                           load(weights + ((size_t)v * size + u) * LANES);
            }
        }
        store_output(row, x, c, count, sum);
    }
}

static Range taps_inside(const Window *window, int y, int height) {
    int first = 0, end = window->size;
    while (first < end && window_source(window, y, window->stride_y, first) < 0)
        first++;
    while (first < end && window_source(window, y, window->stride_y, end - 1) >= height)
        end--;
    return (Range){first, end - first};
}

void convolve_depthwise_row(const Convolution *convolution, const float *packed, int y,
                            int row_mask) {
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    const Row row = {*convolution, packed,
                     output->data, y,
                     row_mask,     taps_inside(window, y, convolution->input.height)};
    int size = window->dilation == 1 ? window->size : 0, stride = window->stride_x;
    if (size == 3 && stride == 1)
        slide_windows(&row, 3, 1);
    else if (size == 3 && stride == 2)
        slide_windows(&row, 3, 2);
    else if (size == 5 && stride == 1)
        slide_windows(&row, 5, 1);
    else
        for (int x = 0; x < output->width; x++)
            convolve_pixel(&row, x);
    finish_pixels(convolution, 0, output->width, (Range){0, output->channels});
}

static void convolve_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    Convolution convolution = *(const Convolution *)kernel->details;
    int height = convolution.output.height;
    select_picture_input(&convolution, item / height);
    select_output_row(&convolution, (size_t)item);
    convolve_depthwise_row(&convolution, kernel->buffer, item % height, -1);
}

bool plan_depthwise(Kernel *kernel, Convolution *convolution) {
    const View *output = &convolution->output;
    if (!is_depthwise(convolution))
        return false;
    // Its constants would push the weights out of the registers.
    if (convolution->epilogue.is_swish) {
        convolution->epilogue.is_swish = false;
        convolution->activation = ACTIVATION_SWISH;
    }
    kernel->name = "depthwise";
    kernel->compute = (Job){convolve_row, output->batch * output->height};
    plan_packed_filters(kernel, convolution, output->channels);
    return true;
}
