// A depthwise convolution with the 1x1 convolution before it, after it, or both. An item is a band
// of the output's rows. What passes between them lies in the thread's scratch, a few rows at a
// time.
#include "cpu/vector/convolution.h"

// Neighbouring bands both compute the rows that they share, so few are best.
enum { BANDS_PER_THREAD = 2 };

typedef struct {
    const Kernel *before, *depthwise, *after; // the first and the last may be NULL
    int ring_rows;                            // of the depthwise input; a power of two
    size_t ring_floats, row_floats;
    int bands; // of a picture
} Chain;

static const Convolution *convolution_in(const Kernel *kernel) {
    return kernel->details;
}

static bool follows_chained(const Kernel *kernel) {
    return kernel->index > 0 && kernel[-1].step->node->is_chained;
}

static size_t row_floats(const View *view) {
    return round_up_size((size_t)view->width * view->pitch, 16);
}

static Chain chain_ending_with(const Kernel *last) {
    Chain chain = {.depthwise = convolution_in(last)->window.groups > 1 ? last : last - 1,
                   .ring_rows = 1};
    const Convolution *depthwise = convolution_in(chain.depthwise);
    if (follows_chained(chain.depthwise)) {
        chain.before = chain.depthwise - 1;
        while (chain.ring_rows < depthwise->window.size)
            chain.ring_rows *= 2;
        chain.ring_floats = chain.ring_rows * row_floats(&depthwise->input);
    }
    if (chain.depthwise != last) {
        chain.after = last;
        chain.row_floats = row_floats(&depthwise->output);
    }
    int bands = divide_up(BANDS_PER_THREAD * last->team->threads, depthwise->output.batch);
    chain.bands = min_int(bands, depthwise->output.height);
    return chain;
}

static void fill_ring(const Chain *chain, int picture, int y, float *ring) {
    Convolution before = *convolution_in(chain->before);
    before.input = view_rows(before.input, (size_t)picture * before.input.height + y, 1);
    before.output.data = ring;
    select_output_row(&before, (size_t)(y & (chain->ring_rows - 1)));
    convolve_pointwise(&before, chain->before->buffer);
}

static void convolve_row(const Chain *chain, int picture, int y, float *scratch) {
    Convolution depthwise = *convolution_in(chain->depthwise);
    size_t row = (size_t)picture * depthwise.output.height + y;
    select_picture_input(&depthwise, picture);
    select_output_row(&depthwise, row);
    if (chain->before)
        depthwise.input.data = scratch;
    if (chain->after)
        depthwise.output.data = scratch + chain->ring_floats;
    convolve_depthwise_row(&depthwise, chain->depthwise->buffer, y,
                           chain->before ? chain->ring_rows - 1 : -1);
    if (!chain->after)
        return;
    Convolution after = *convolution_in(chain->after);
    after.input = depthwise.output;
    select_output_row(&after, row);
    convolve_pointwise(&after, chain->after->buffer);
}

static void convolve_band(const void *context, int item, float *scratch) {
    const Chain chain = chain_ending_with(context);
    const Convolution *depthwise = convolution_in(chain.depthwise);
    const Window *window = &depthwise->window;
    int picture = item / chain.bands, band = item % chain.bands, height = depthwise->output.height;
    for (int y = band * height / chain.bands, next = 0; y < (band + 1) * height / chain.bands;
         y++) {
        int top = window_source(window, y, window->stride_y, 0);
        int end = min_int(top + window->size, depthwise->input.height);
        for (next = max_int(next, top); chain.before && next < end; next++)
            fill_ring(&chain, picture, next, scratch);
        convolve_row(&chain, picture, y, scratch);
    }
}

void plan_chain(Kernel *kernel) {
    if (kernel->step->node->is_chained) {
        kernel->name = "chained to the next";
        kernel->compute.items = 0;
    } else if (follows_chained(kernel)) {
        Chain chain = chain_ending_with(kernel);
        kernel->name = "chain";
        kernel->compute = (Job){convolve_band, convolution_in(kernel)->output.batch * chain.bands};
        kernel->scratch_floats = chain.ring_floats + chain.row_floats;
    }
}
