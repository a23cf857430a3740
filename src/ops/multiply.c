// [sam] and [scale_channels]: the layer that `from` names, times the previous one.
#include "graph/tape.h"
#include "ops/activation.h"
#include "ops/layers.h"

static void run_multiply(const Step *step) {
    const View *input = &step->inputs[0], *factor = &step->inputs[1], *output = &step->outputs[0];
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++) {
        for (int y = 0; y < output->height; y++) {
            for (int x = 0; x < output->width; x++) {
                const float *in = view_at(input, picture, y, x);
                const float *factors =
                    view_at(factor, picture, y % factor->height, x % factor->width);
                float *out = view_at(output, picture, y, x);
                for (int c = 0; c < output->channels; c++)
                    out[c] = in[c] * factors[factor->channels > 1 ? c : 0];
            }
        }
    }
}

static void run_factor_gradient(const Step *step) {
    const View *gradient = &step->inputs[0], *input = &step->inputs[1], *output = &step->outputs[0];
    view_clear(output);
#pragma omp parallel for
    for (int picture = 0; picture < output->batch; picture++) {
        for (int y = 0; y < input->height; y++) {
            for (int x = 0; x < input->width; x++) {
                float *out = view_at(output, picture, y % output->height, x % output->width);
                for (int c = 0; c < input->channels; c++)
                    out[output->channels > 1 ? c : 0] +=
                        view_at(gradient, picture, y, x)[c] * view_at(input, picture, y, x)[c];
            }
        }
    }
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &multiply_op, gradient, node->inputs[1]);
    DERIVE(tape, node, 1, &factor_gradient_op, gradient, node->inputs[0]);
}

const Op multiply_op = {.name = "multiply", .run = run_multiply, .backward = backward};
const Op factor_gradient_op = {.name = "factor gradient", .run = run_factor_gradient};

typedef struct {
    LayerList from;
    int scale_wh;
    Activation activation;
} MultiplySettings;

static const Key sam_keys[] = {
    LAYERS_KEY(MultiplySettings, from),
    CHOICE_KEY(MultiplySettings, activation, "linear", activation_names),
    {0},
};

static const Key scale_channels_keys[] = {
    LAYERS_KEY(MultiplySettings, from),
    FLAG_KEY(MultiplySettings, scale_wh, "0"),
    CHOICE_KEY(MultiplySettings, activation, "linear", activation_names),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    const MultiplySettings *settings = layer->settings;
    if (settings->from.count == 0)
        return LAYER_FAIL(error, layer, NULL, "[%s] needs its source, as in from=-2",
                          layer->kind->name);
    if (settings->from.count > 1)
        return LAYER_FAIL(error, layer, "from", "[%s] takes one layer in from, not %d",
                          layer->kind->name, settings->from.count);
    if (!layer_add_input(layer, "from", settings->from.items, error))
        return false;
    Shape factor = layer->shape, source = network_shape(network, layer->inputs[1]), needed = source;
    if (layer->kind == &scale_channels_layer)
        needed = settings->scale_wh ? (Shape){1, source.height, source.width}
                                    : (Shape){source.channels, 1, 1};
    if (!same_shape(factor, needed))
        return CFG_FAIL_AS(
            error, factor.channels == needed.channels ? ERROR_SHAPE : ERROR_GENERAL, layer->section,
            "from",
            "to multiply layer %d, the layer before this one must give %dx%dx%d, not %dx%dx%d",
            layer->inputs[1], needed.width, needed.height, needed.channels, factor.width,
            factor.height, factor.channels);
    layer->shape = source;
    layer->flops = (double)shape_size(source);
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const MultiplySettings *settings = layer->settings;
    Tensor product = graph_apply(graph, layer->origin, &multiply_op, NULL,
                                 (Tensor[]){inputs[1], inputs[0]}, 2, layer->shape);
    return graph_activate(graph, layer, &settings->activation, product);
}

const LayerKind sam_layer = {.name = "sam",
                             .keys = sam_keys,
                             .settings_size = sizeof(MultiplySettings),
                             .configure = configure,
                             .lower = lower};
const LayerKind scale_channels_layer = {.name = "scale_channels",
                                        .keys = scale_channels_keys,
                                        .settings_size = sizeof(MultiplySettings),
                                        .configure = configure,
                                        .lower = lower};
