#include "cpu/vector/convolution.h"

#include <limits.h>

#include "cpu/vector/activate.h"

static bool is_fused(const Step *step) {
    return step->node->op == &fused_convolution_op;
}

const Window *convolution_window(const Step *step) {
    if (step->node->output_count != 1 || view_pixel_count(&step->outputs[0]) > INT_MAX / 2)
        return NULL;
    if (is_fused(step))
        return &((const FusedConvolution *)step->settings)->window;
    return step->node->op == &convolution_op ? step->settings : NULL;
}

void pack_filters(const Step *step, int first, float *packed) {
    const View *weights = &step->inputs[CONVOLUTION_WEIGHTS];
    int count = min_int(weights->batch - first, LANES);
    Vector scale = splat(1);
    if (is_fused(step))
        scale = load_first((const float *)step->inputs[CONVOLUTION_SCALE].data + first, count);
    const float *filters[LANES];
    for (int lane = 0; lane < LANES; lane++)
        filters[lane] = view_at(weights, first + min_int(lane, count - 1), 0, 0);
    for (size_t i = 0, depth = (size_t)filter_depth(step); i < depth; i++) {
        Vector values = {0};
        FOR_UNROLLED (lane, LANES)
            values[lane] = filters[lane][i];
        store(packed + i * LANES, values * scale);
    }
}

static void pack_item(const void *context, int item, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    pack_filters(kernel->step, item * LANES,
                 kernel->packed + (size_t)item * LANES * filter_depth(kernel->step));
}

void plan_packed_filters(Kernel *kernel) {
    kernel->pack = (Job){pack_item, divide_up(kernel->step->outputs[0].channels, LANES)};
    kernel->packed_floats = (size_t)kernel->pack.items * LANES * filter_depth(kernel->step);
}

Epilogue epilogue_of(const Step *step) {
    Epilogue epilogue = {.slope = 1, .output = &step->outputs[0]};
    if (!is_fused(step))
        return epilogue;
    const FusedConvolution *fused = step->settings;
    epilogue.shift = step->inputs[CONVOLUTION_SHIFT].data;
    if (fused->activation == ACTIVATION_LEAKY)
        epilogue.slope = -activate(ACTIVATION_LEAKY, -1);
    else
        epilogue.activation = fused->activation;
    if (has_residual(step->node)) {
        epilogue.residual = &step->inputs[CONVOLUTION_RESIDUAL];
        epilogue.final_activation = fused->final_activation;
    }
    return epilogue;
}

void finish_pixels(const Epilogue *epilogue, size_t first_pixel, int pixels, Range channels) {
    Activation activation = epilogue->activation, final_activation = epilogue->final_activation;
    const View *residual = epilogue->residual;
    if (activation == ACTIVATION_LINEAR && !residual)
        return;
    for (size_t pixel = first_pixel; pixel < first_pixel + pixels; pixel++) {
        float *out = view_pixel(epilogue->output, pixel) + channels.first;
        const float *added = residual ? view_pixel(residual, pixel) + channels.first : NULL;
        FOR_VECTORS (c, count, channels.count) {
            Vector value = vector_activate(activation, load_first(out + c, count));
            if (added)
                value = vector_activate(final_activation, value + load_first(added + c, count));
            store_first(out + c, value, count);
        }
    }
}

Vector activate_lanes(Activation activation, Vector x) {
    float values[LANES];
    store(values, x);
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = activate(activation, values[lane]);
    return load(values);
}
