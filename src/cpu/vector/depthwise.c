// Convolutions with one filter for each channel. An item is one row of the output.
#include "cpu/vector/convolution.h"

// Neighbouring outputs that are computed together, and share the inputs that they load.
enum { SPAN = 5 };

typedef struct {
    Window window;
    View input;
    const float *weights, *shift;
    float slope, *out;
    size_t out_pitch;
    int picture, y, width;
    Range taps; // the window's rows that lie inside the input
} Row;

INLINE const float *input_row(const Row *row, int tap) {
    int y = window_source(&row->window, row->y, row->window.stride_y, tap);
    return view_at(&row->input, row->picture, y, 0);
}

// Outputs x to x + SPAN, in `count` channels from c on.
INLINE void convolve_span(const Row *row, int x, int c, int count, int size, int stride,
                          bool is_inside) {
    const int left = x * stride - row->window.padding;
    Vector sums[SPAN], shift = load_shift(row->shift, c, count);
    FOR_UNROLLED (i, SPAN)
        sums[i] = shift;
    for (int v = row->taps.first; v < row->taps.first + row->taps.count; v++) {
        const float *in = input_row(row, v) + c;
        const float *weights = row->weights + ((size_t)c * size + (size_t)v * LANES) * size;
        FOR_UNROLLED (j, (SPAN - 1) * stride + size) {
            if (!is_inside && (unsigned)(left + j) >= (unsigned)row->input.width)
                continue;
            Vector value = load_first(in + (ptrdiff_t)(left + j) * row->input.pitch, count);
            FOR_UNROLLED (i, SPAN) {
                ptrdiff_t u = j - i * stride;
                if (u >= 0 && u < size)
                    sums[i] += value * load(weights + u * LANES);
            }
        }
    }
    FOR_UNROLLED (i, SPAN) {
        if (is_inside || x + i < row->width)
            store_first(row->out + (x + i) * row->out_pitch + c, leak(sums[i], row->slope), count);
    }
}

INLINE void convolve_spans(const Row *row, int size, int stride) {
    int channels = row->input.channels;
    for (int x = 0; x < row->width; x += SPAN) {
        int left = x * stride - row->window.padding, c = 0;
        if (left >= 0 && left + (SPAN - 1) * stride + size <= row->input.width)
            for (; c + LANES <= channels; c += LANES)
                convolve_span(row, x, c, LANES, size, stride, true);
        for (; c < channels; c += LANES)
            convolve_span(row, x, c, channels - c, size, stride, false);
    }
}

// For any window.
INLINE void convolve_pixel(const Row *row, int x) {
    int size = row->window.size;
    FOR_VECTORS (c, count, row->input.channels) {
        const float *weights = row->weights + (size_t)c * size * size;
        Vector sum = load_shift(row->shift, c, count);
        for (int v = row->taps.first; v < row->taps.first + row->taps.count; v++) {
            for (int u = 0; u < size; u++) {
                int column = window_source(&row->window, x, row->window.stride_x, u);
                if (column >= 0 && column < row->input.width)
                    sum += load_first(input_row(row, v) + (size_t)column * row->input.pitch + c,
                                      count) *
                           load(weights + ((size_t)v * size + u) * LANES);
            }
        }
        store_first(row->out + x * row->out_pitch + c, leak(sum, row->slope), count);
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

static void convolve_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    const Window *window = convolution_window(kernel->step);
    const View *input = &kernel->step->inputs[CONVOLUTION_INPUT], *output = kernel->step->outputs;
    Epilogue epilogue = epilogue_of(kernel->step);
    size_t first_pixel = (size_t)item * output->width;
    const Row row = {.window = *window,
                     .input = *input,
                     .weights = kernel->packed,
                     .shift = epilogue.shift,
                     .slope = epilogue.slope,
                     .out = view_pixel(output, first_pixel),
                     .out_pitch = output->pitch,
                     .picture = item / output->height,
                     .y = item % output->height,
                     .width = output->width,
                     .taps = taps_inside(window, item % output->height, input->height)};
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
    finish_pixels(&epilogue, first_pixel, output->width, (Range){0, output->channels});
}

bool plan_depthwise(Kernel *kernel) {
    const Window *window = convolution_window(kernel->step);
    const View *output = &kernel->step->outputs[0];
    if (!window || window->groups != output->channels ||
        window->groups != kernel->step->inputs[CONVOLUTION_INPUT].channels)
        return false;
    kernel->name = "depthwise";
    kernel->compute = (Job){convolve_row, output->batch * output->height};
    plan_packed_filters(kernel);
    return true;
}
