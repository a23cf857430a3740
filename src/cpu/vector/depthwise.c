// Convolutions with one filter for each channel. An item is one row of the output.
#include "cpu/vector/convolution.h"

// Neighbouring outputs that are computed together, and share the inputs that they load.
enum { SPAN = 5 };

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
                apply_epilogue(row->convolution.epilogue, sum), count);
}

// Outputs x to x + SPAN, in `count` channels from c on.
INLINE void convolve_span(const Row *row, int x, int c, int count, int size, int stride,
                          bool is_inside) {
    const Convolution *convolution = &row->convolution;
    const int left = x * stride - convolution->window.padding;
    Vector sums[SPAN], shift = load_shift(convolution->shift, c, count);
    FOR_UNROLLED (i, SPAN)
        sums[i] = shift;
    for (int v = row->taps.first; v < row->taps.first + row->taps.count; v++) {
        const float *in = input_row(row, v) + c;
        const float *weights = row->weights + ((size_t)c * size + (size_t)v * LANES) * size;
        FOR_UNROLLED (j, (SPAN - 1) * stride + size) {
            if (!is_inside && (unsigned)(left + j) >= (unsigned)convolution->input.width)
                continue;
            Vector value = load_first(in + (ptrdiff_t)(left + j) * convolution->input.pitch, count);
            FOR_UNROLLED (i, SPAN) {
                ptrdiff_t u = j - i * stride;
                if (u >= 0 && u < size)
                    sums[i] += value * load(weights + u * LANES);
            }
        }
    }
    FOR_UNROLLED (i, SPAN) {
        if (is_inside || x + i < convolution->output.width)
            store_output(row, x + i, c, count, sums[i]);
    }
}

INLINE void convolve_spans(const Row *row, int size, int stride) {
    const Convolution *convolution = &row->convolution;
    int channels = convolution->input.channels;
    for (int x = 0; x < convolution->output.width; x += SPAN) {
        int left = x * stride - convolution->window.padding, c = 0;
        if (left >= 0 && left + (SPAN - 1) * stride + size <= convolution->input.width)
            for (; c + LANES <= channels; c += LANES)
                convolve_span(row, x, c, LANES, size, stride, true);
        for (; c < channels; c += LANES)
            convolve_span(row, x, c, channels - c, size, stride, false);
    }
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
        convolve_spans(&row, 3, 1);
    else if (size == 3 && stride == 2)
        convolve_spans(&row, 3, 2);
    else if (size == 5 && stride == 1)
        convolve_spans(&row, 5, 1);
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
    kernel->name = "depthwise";
    kernel->compute = (Job){convolve_row, output->batch * output->height};
    plan_packed_filters(kernel, convolution, output->channels);
    return true;
}
