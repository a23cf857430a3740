#include "cpu/vector/convolution.h"

#include "base/alloc.h"
#include "cpu/vector/activate.h"

// A transposed filter is one channel of each of a group's filters, with the taps reversed.
static void pack_transposed(const Convolution *convolution, Range filters, float *packed) {
    size_t taps = (size_t)convolution->window.size * convolution->window.size;
    size_t run = (size_t)convolution->output.channels / convolution->window.groups;
    size_t first = (size_t)filters.first, channels = (size_t)convolution->channels;
    const float *group =
        convolution->weights + first / run * run * convolution->depth + first % run;
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t c = 0; c < channels; c++, packed += LANES)
            store(packed, load_first(group + (c * taps + taps - 1 - tap) * run, filters.count));
}

static void pack_rows(const Convolution *convolution, Range filters, float *packed) {
    int count = min_int(filters.count, LANES);
    size_t depth = (size_t)convolution->depth;
    Vector scale =
        convolution->scale ? load_first(convolution->scale + filters.first, count) : splat(1);
    const float *weights[LANES];
    for (int lane = 0; lane < LANES; lane++)
        weights[lane] = convolution->weights + (filters.first + min_int(lane, count - 1)) * depth;
    for (size_t i = 0; i < depth; i++) {
        Vector values = {0};
        FOR_UNROLLED (lane, LANES)
            values[lane] = weights[lane][i];
        store(packed + (convolution->is_transposed ? depth - 1 - i : i) * LANES, values * scale);
    }
}

// Transposing a depthwise filter only reverses it.
void pack_filters(const Convolution *convolution, Range filters, float *packed) {
    if (convolution->is_transposed && !is_depthwise(convolution))
        pack_transposed(convolution, filters, packed);
    else
        pack_rows(convolution, filters, packed);
}

static void pack_item(const void *context, int item, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    int run = convolution->packed_run, vectors = divide_up(run, LANES);
    int first = item % vectors * LANES;
    pack_filters(convolution, (Range){item / vectors * run + first, run - first},
                 kernel->buffer + (size_t)item * LANES * convolution->depth);
}

void plan_packed_filters(Kernel *kernel, Convolution *convolution, int packed_run) {
    int runs = convolution->output.channels / packed_run;
    convolution->packed_run = packed_run;
    kernel->pack = (Job){pack_item, runs * divide_up(packed_run, LANES)};
    kernel->buffer_floats = (size_t)kernel->pack.items * LANES * convolution->depth;
}

void finish_pixels(const Convolution *convolution, size_t first_pixel, int pixels, Range channels) {
    Activation activation = convolution->activation,
               final_activation = convolution->final_activation;
    const View *residual = convolution->residual.data ? &convolution->residual : NULL;
    if (activation == ACTIVATION_LINEAR && !residual)
        return;
    for (size_t pixel = first_pixel; pixel < first_pixel + pixels; pixel++) {
        float *out = view_pixel(&convolution->output, pixel) + channels.first;
        const float *added =
            residual ? view_pixel(residual, residual_pixel(residual, &convolution->output, pixel)) +
                           channels.first
                     : NULL;
        FOR_VECTORS (c, count, channels.count) {
            Vector value = vector_activate(activation, load_first(out + c, count));
            if (added)
                value = vector_activate(final_activation, value + load_first(added + c, count));
            store_first(out + c, value, count);
        }
    }
}

static Convolution convolution_of(const Step *step, Window window) {
    const View *input = &step->inputs[CONVOLUTION_INPUT];
    int channels = input->channels / window.groups;
    return (Convolution){.window = window,
                         .input = *input,
                         .output = step->outputs[0],
                         .channels = channels,
                         .depth = window.size * window.size * channels,
                         .weights = step->inputs[CONVOLUTION_WEIGHTS].data,
                         .epilogue = LINEAR_EPILOGUE};
}

static Convolution fused_convolution_of(const Step *step) {
    const FusedConvolution *fused = step->settings;
    Convolution convolution = convolution_of(step, fused->window);
    convolution.scale = step->inputs[CONVOLUTION_SCALE].data;
    convolution.shift = step->inputs[CONVOLUTION_SHIFT].data;
    if (fused->activation == ACTIVATION_LEAKY)
        convolution.epilogue.slope = LEAKY_SLOPE;
    else if (fused->activation == ACTIVATION_RELU)
        convolution.epilogue.slope = 0;
    else if (fused->activation == ACTIVATION_SWISH)
        convolution.epilogue.is_swish = true;
    else
        convolution.activation = fused->activation;
    if (has_residual(step->node)) {
        convolution.residual = step->inputs[CONVOLUTION_RESIDUAL];
        convolution.final_activation = fused->final_activation;
    }
    return convolution;
}

// At stride 1, the input's gradient is a convolution of the output's.
static bool describe_input_gradient(const Step *step, Convolution *convolution) {
    Window window = *(const Window *)step->settings;
    window.padding = window.size - 1 - window.padding;
    *convolution = convolution_of(step, window);
    convolution->is_transposed = true;
    return window.stride_x == 1 && window.stride_y == 1;
}

static bool describe(const Step *step, Convolution *convolution) {
    if (step->node->output_count != 1 || view_pixel_count(&step->outputs[0]) > MOST_VECTOR_PIXELS)
        return false;
    if (step->node->op == &fused_convolution_op)
        *convolution = fused_convolution_of(step);
    else if (step->node->op == &convolution_op)
        *convolution = convolution_of(step, *(const Window *)step->settings);
    else
        return step->node->op == &convolution_input_gradient_op &&
               describe_input_gradient(step, convolution);
    return true;
}

bool plan_convolution(Kernel *kernel) {
    Convolution described;
    if (!describe(kernel->step, &described))
        return false;
    if (kernel->step->node->precision != PRECISION_FP32) {
        plan_low_precision(kernel, &described);
        return true;
    }
    Convolution *convolution = kernel->details = NEW(Convolution);
    kernel->release = free;
    *convolution = described;
    if (!plan_depthwise(kernel, convolution) && !plan_winograd(kernel, convolution) &&
        !plan_strided_winograd(kernel, convolution))
        plan_direct(kernel, convolution);
    plan_chain(kernel);
    return true;
}
