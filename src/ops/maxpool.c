#include "ops/maxpool.h"

#include "graph/tape.h"
#include "ops/convolutional.h"
#include "ops/layers.h"

static void pool_at(const PoolWindow *window, const View *input, int picture, int y, int x,
                    float *out) {
    int top = y * window->stride_y - window->offset, left = x * window->stride_x - window->offset;
    for (int c = 0; c < input->channels; c++)
        out[c] = -INFINITY;
    for (int row = max_int(top, 0); row < min_int(top + window->size, input->height); row++) {
        for (int column = max_int(left, 0); column < min_int(left + window->size, input->width);
             column++) {
            const float *in = view_at(input, picture, row, column);
            for (int c = 0; c < input->channels; c++)
                out[c] = larger_or_nan(out[c], in[c]);
        }
    }
}

static void pool(const PoolWindow *window, const View *input, const View *output) {
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++)
        for (int y = 0; y < output->height; y++)
            for (int x = 0; x < output->width; x++)
                pool_at(window, input, picture, y, x, view_at(output, picture, y, x));
}

static void run_maxpool(const Step *step) {
    for (int i = 0; i < step->node->output_count; i++)
        pool(step->settings, i ? &step->outputs[i - 1] : &step->inputs[0], &step->outputs[i]);
}

static void run_depth_maxpool(const Step *step) {
    compute_elements(step, depth_maximum);
}

static size_t winning_pixel(const PoolWindow *window, const View *input, int picture, int y, int x,
                            int channel) {
    int top = y * window->stride_y - window->offset, left = x * window->stride_x - window->offset;
    size_t winner = view_pixel_index(input, picture, max_int(top, 0), max_int(left, 0));
    for (int row = max_int(top, 0); row < min_int(top + window->size, input->height); row++) {
        for (int column = max_int(left, 0); column < min_int(left + window->size, input->width);
             column++) {
            size_t pixel = view_pixel_index(input, picture, row, column);
            if (view_pixel(input, pixel)[channel] > view_pixel(input, winner)[channel])
                winner = pixel;
        }
    }
    return winner;
}

static void run_maxpool_gradient(const Step *step) {
    const View *gradient = &step->inputs[0], *input = &step->inputs[1], *output = &step->outputs[0];
    view_clear(output);
#pragma omp parallel for
    for (int picture = 0; picture < gradient->batch; picture++)
        for (int y = 0; y < gradient->height; y++)
            for (int x = 0; x < gradient->width; x++)
                for (int c = 0; c < gradient->channels; c++)
                    view_pixel(output, winning_pixel(step->settings, input, picture, y, x, c))[c] +=
                        view_at(gradient, picture, y, x)[c];
}

static void run_depth_maxpool_gradient(const Step *step) {
    compute_elements(step, depth_maximum_gradient);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    const Op *op = node->op == &maxpool_op ? &maxpool_gradient_op : &depth_maxpool_gradient_op;
    DERIVE(tape, node, 0, op, gradient, node->inputs[0]);
}

const Op maxpool_op = {.name = "maxpool", .run = run_maxpool, .backward = backward};
const Op maxpool_gradient_op = {.name = "maxpool gradient", .run = run_maxpool_gradient};
const Op depth_maxpool_op = {
    .name = "depth maxpool", .run = run_depth_maxpool, .backward = backward};
const Op depth_maxpool_gradient_op = {.name = "depth maxpool gradient",
                                      .run = run_depth_maxpool_gradient};

static const Key keys[] = {
    POOL_WINDOW_KEYS,
    INT_KEY(PoolSettings, antialiasing, "0", 0, 2),
    FLAG_KEY(PoolSettings, maxpool_depth, "0"),
    INT_KEY(PoolSettings, out_channels, "1", 1, MAX_CHANNELS),
    REFUSED_KEY("maxpool_zero_nonmax"),
    {0},
};

static bool configure_depth(Layer *layer, Error *error) {
    const PoolSettings *settings = layer->settings;
    if (settings->out_channels > layer->shape.channels)
        return LAYER_FAIL(error, layer, "out_channels",
                          "out_channels=%d is more than the input has; use %d or fewer",
                          settings->out_channels, layer->shape.channels);
    layer->shape.channels = settings->out_channels;
    return true;
}

// Darknet's padding is the total of both sides.
bool configure_pool(Layer *layer, const Network *network, Error *error) {
    (void)network;
    PoolSettings *settings = layer->settings;
    if (settings->maxpool_depth)
        return configure_depth(layer, error);
    int size = settings->size ? settings->size : settings->stride;
    int padding = cfg_find(layer->section, "padding") ? settings->padding : size - 1;
    if (padding > 2 * (size - 1))
        return LAYER_FAIL(error, layer, "padding",
                          "padding=%d leaves windows with no pixel; with size=%d use at most %d",
                          padding, size, 2 * (size - 1));
    Blur blur = {settings->antialiasing, settings->stride_x ? settings->stride_x : settings->stride,
                 settings->stride_y ? settings->stride_y : settings->stride};
    PoolWindow window = {size, blur.antialiasing ? 1 : blur.stride_x,
                         blur.antialiasing ? 1 : blur.stride_y, padding / 2};
    settings->blur = blur;
    settings->window = window;
    settings->pooled =
        (Shape){layer->shape.channels,
                window_positions(layer->shape.height + padding, size, window.stride_y),
                window_positions(layer->shape.width + padding, size, window.stride_x)};
    layer->shape = blurred_shape(settings->pooled, blur);
    layer->flops = (double)shape_size(settings->pooled) * size * size;
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const PoolSettings *settings = layer->settings;
    if (settings->maxpool_depth)
        return graph_apply(graph, layer->origin, &depth_maxpool_op, NULL, inputs, 1, layer->shape);
    Tensor pooled = graph_apply(graph, layer->origin, &maxpool_op, &settings->window, inputs, 1,
                                settings->pooled);
    return graph_blur(graph, layer, settings->blur, pooled);
}

const LayerKind maxpool_layer = {.name = "maxpool",
                                 .alias = "max",
                                 .keys = keys,
                                 .settings_size = sizeof(PoolSettings),
                                 .configure = configure_pool,
                                 .lower = lower};
