#include "ops/convolutional.h"

#include "ops/antialiasing.h"
#include "ops/batchnorm.h"
#include "ops/dot_product.h"
#include "ops/layers.h"

// How one filter and its input are rounded.
typedef struct {
    Precision operands;
    Quantiser input, weights; // for int8
} Rounding;

static Rounding rounding_of(const Step *step, int filter) {
    const FusedConvolution *fused = step->settings;
    Rounding rounding = {.operands = step->node->op == &fused_convolution_op ? fused->operands
                                                                             : PRECISION_AUTO};
    if (rounding.operands == PRECISION_INT8) {
        const View *weights = &step->inputs[CONVOLUTION_WEIGHTS];
        rounding.input = quantiser_for_range(fused->input_range);
        rounding.weights = quantiser_for_weights(view_at(weights, filter, 0, 0),
                                                 weights->width * weights->channels);
    }
    return rounding;
}

static float rounded_to_bf16(float value) {
    return float_from_bits((uint32_t)float_to_bf16(value) << 16);
}

static float rounded_dot_product(const Rounding *rounding, const float *inputs,
                                 const float *weights, int count) {
    float sum = 0;
    switch (rounding->operands) {
    case PRECISION_BF16:
        for (int i = 0; i < count; i++)
            sum += rounded_to_bf16(inputs[i]) * rounded_to_bf16(weights[i]);
        return sum;
    case PRECISION_INT8:
        for (int i = 0; i < count; i++)
            sum += quantised_level(rounding->input, inputs[i]) *
                   quantised_level(rounding->weights, weights[i]);
        return sum * rounding->input.scale * rounding->weights.scale;
    default: return dot_product(inputs, weights, count);
    }
}

static float convolve_at(const Window *window, const Rounding *rounding, const View *input,
                         const View *weights, int filter, int picture, int y, int x) {
    int channels = weights->channels;
    int first_channel = filter / (weights->batch / window->groups) * channels;
    float sum = 0;
    for (int v = 0; v < window->size; v++) {
        int row = window_source(window, y, window->stride_y, v);
        for (int u = 0; row >= 0 && row < input->height && u < window->size; u++) {
            int column = window_source(window, x, window->stride_x, u);
            if (column >= 0 && column < input->width)
                sum += rounded_dot_product(
                    rounding, view_at(input, picture, row, column) + first_channel,
                    view_at(weights, filter, 0, v * window->size + u), channels);
        }
    }
    return sum;
}

static void convolve(const Step *step, const Window *window, const View *output, int first_filter) {
    const View *input = &step->inputs[CONVOLUTION_INPUT],
               *weights = &step->inputs[CONVOLUTION_WEIGHTS];
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++)
        for (int y = 0; y < output->height; y++)
            for (int c = 0; c < output->channels; c++) {
                Rounding rounding = rounding_of(step, first_filter + c);
                for (int x = 0; x < output->width; x++)
                    view_at(output, picture, y, x)[c] = convolve_at(
                        window, &rounding, input, weights, first_filter + c, picture, y, x);
            }
}

static void run_convolution(const Step *step) {
    convolve(step, step->settings, &step->outputs[0], 0);
}

static void finish_fused(const Step *step, const View *output, int first_filter) {
    const FusedConvolution *fused = step->settings;
    const float *scale = (const float *)step->inputs[CONVOLUTION_SCALE].data + first_filter;
    const float *shift = (const float *)step->inputs[CONVOLUTION_SHIFT].data + first_filter;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        float *out = view_pixel(output, pixel);
        for (int c = 0; c < output->channels; c++)
            out[c] = activate(fused->activation, scale[c] * out[c] + shift[c]);
        if (!has_residual(step->node))
            continue;
        const View *residual = &step->inputs[CONVOLUTION_RESIDUAL];
        const float *added = view_pixel(residual, residual_pixel(residual, output, pixel));
        for (int c = 0; c < output->channels; c++)
            out[c] = activate(fused->final_activation, out[c] + added[first_filter + c]);
    }
}

static void run_fused_convolution(const Step *step) {
    const FusedConvolution *fused = step->settings;
    for (int i = 0, first_filter = 0; i < step->node->output_count; i++) {
        convolve(step, &fused->window, &step->outputs[i], first_filter);
        finish_fused(step, &step->outputs[i], first_filter);
        first_filter += step->outputs[i].channels;
    }
}

const Op convolution_op = {
    .name = "convolution", .run = run_convolution, .backward = convolution_backward};
const Op fused_convolution_op = {.name = "fused convolution", .run = run_fused_convolution};

static const Key keys[] = {
    INT_KEY(ConvolutionalSettings, filters, "1", 1, MAX_CHANNELS),
    INT_KEY(ConvolutionalSettings, size, "1", 1, MAX_WINDOW),
    INT_KEY(ConvolutionalSettings, stride, "1", 1, MAX_WINDOW),
    INT_KEY(ConvolutionalSettings, stride_x, NULL, 1, MAX_WINDOW),
    INT_KEY(ConvolutionalSettings, stride_y, NULL, 1, MAX_WINDOW),
    INT_KEY(ConvolutionalSettings, groups, "1", 1, MAX_CHANNELS),
    INT_KEY(ConvolutionalSettings, dilation, "1", 1, MAX_WINDOW),
    FLAG_KEY(ConvolutionalSettings, pad, "0"),
    INT_KEY(ConvolutionalSettings, padding, "0", 0, MAX_WINDOW),
    FLAG_KEY(ConvolutionalSettings, batch_normalize, "0"),
    FLAG_KEY(ConvolutionalSettings, cbn, "0"),
    INT_KEY(ConvolutionalSettings, antialiasing, "0", 0, 2),
    FLAG_KEY(ConvolutionalSettings, flipped, "0"),
    LAYERS_KEY(ConvolutionalSettings, share_index),
    CHOICE_KEY(ConvolutionalSettings, activation, "logistic", activation_names),
    REFUSED_KEY("xnor"),
    REFUSED_KEY("bin_output"),
    REFUSED_KEY("binary"),
    REFUSED_KEY("coordconv"),
    OMITTED_KEY("assisted_excitation"),
    OMITTED_KEY("grad_centr"),
    OMITTED_KEY("reverse"),
    OMITTED_KEY("rotate"),
    OMITTED_KEY("stretch"),
    OMITTED_KEY("stretch_sway"),
    OMITTED_KEY("sway"),
    IGNORED_KEY("angle"),
    IGNORED_KEY("dot"),
    {0},
};

// The layer that holds the parameters: this one, or the one that share_index leads to.
static const Layer *owner_of(const Network *network, const Layer *layer) {
    for (;;) {
        const LayerList *shared = &((const ConvolutionalSettings *)layer->settings)->share_index;
        if (shared->count == 0)
            return layer;
        layer = &network->layers[layer_referred_to(layer, shared->items)];
    }
}

static bool check_sharing(Layer *layer, const Network *network, int channels, Error *error) {
    const ConvolutionalSettings *settings = layer->settings;
    if (!layer_add_input(layer, "share_index", settings->share_index.items, error))
        return false;
    if (layer->inputs[layer->input_count - 1] == NETWORK_INPUT)
        return LAYER_FAIL(error, layer, "share_index", "share_index must name a convolution");
    const Layer *named = &network->layers[layer->inputs[--layer->input_count]];
    if (named->kind != layer->kind)
        return LAYER_FAIL(error, layer, "share_index",
                          "share_index names layer %d, a [%s]; name a convolution", named->index,
                          named->kind->name);
    const Layer *owner = owner_of(network, layer);
    const Parameter *weights = &owner->parameters[owner->parameter_count - 1];
    if (weights->rows == settings->filters && weights->taps == settings->size * settings->size &&
        weights->channels == channels)
        return true;
    return LAYER_FAIL(
        error, layer, "share_index",
        "layer %d has %d filters of size %d over %d channels; to share them this layer "
        "needs the same, not %d of size %d over %d",
        owner->index, weights->rows, ((const ConvolutionalSettings *)owner->settings)->size,
        weights->channels, settings->filters, settings->size, channels);
}

static Window window_of(const ConvolutionalSettings *settings) {
    return (Window){.size = settings->size,
                    .stride_x = settings->stride_x ? settings->stride_x : settings->stride,
                    .stride_y = settings->stride_y ? settings->stride_y : settings->stride,
                    .dilation = settings->size == 1 ? 1 : settings->dilation,
                    .padding = settings->pad ? settings->size / 2 : settings->padding,
                    .groups = settings->groups};
}

// Darknet's output size takes no account of dilation.
static Shape convolved_shape(Shape input, const ConvolutionalSettings *settings) {
    const Window *window = &settings->window;
    return (Shape){
        settings->filters,
        window_positions(input.height + 2 * window->padding, window->size, window->stride_y),
        window_positions(input.width + 2 * window->padding, window->size, window->stride_x)};
}

static Blur blur_of(const ConvolutionalSettings *settings) {
    Window window = window_of(settings);
    return (Blur){settings->antialiasing, window.stride_x, window.stride_y};
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    ConvolutionalSettings *settings = layer->settings;
    int channels = layer->shape.channels / settings->groups, taps = settings->size * settings->size;
    if (layer->shape.channels % settings->groups || settings->filters % settings->groups)
        return LAYER_FAIL(error, layer, "groups",
                          "groups=%d must divide both the %d input channels and the %d filters",
                          settings->groups, layer->shape.channels, settings->filters);
    settings->window = window_of(settings);
    if (settings->antialiasing)
        settings->window.stride_x = settings->window.stride_y = 1;
    Shape convolved = convolved_shape(layer->shape, settings);
    layer->shape = blurred_shape(convolved, blur_of(settings));
    layer->flops = 2.0 * (double)shape_size(convolved) * taps * channels;
    if (settings->share_index.count)
        return check_sharing(layer, network, channels, error);
    layer_add_parameter(layer, PARAMETER_BIAS, 1, 1, settings->filters);
    if (settings->batch_normalize || settings->cbn)
        layer_add_batchnorm_parameters(layer, settings->filters);
    layer_add_parameter(layer, PARAMETER_WEIGHTS, settings->filters, taps, channels);
    layer->parameters[layer->parameter_count - 1].is_flipped = settings->flipped;
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const ConvolutionalSettings *settings = layer->settings;
    const Layer *owner = owner_of(layer->network, layer);
    Tensor operands[] = {inputs[0],
                         graph_parameter(graph, &owner->parameters[owner->parameter_count - 1])};
    Tensor tensor = graph_apply(graph, layer->origin, &convolution_op, &settings->window, operands,
                                2, convolved_shape(tensor_shape(graph, inputs[0]), settings));
    tensor = graph_normalize(graph, layer, owner, tensor);
    tensor = graph_activate(graph, layer, &settings->activation, tensor);
    return graph_blur(graph, layer, blur_of(settings), tensor);
}

const LayerKind convolutional_layer = {.name = "convolutional",
                                       .alias = "conv",
                                       .keys = keys,
                                       .settings_size = sizeof(ConvolutionalSettings),
                                       .configure = configure,
                                       .lower = lower};
