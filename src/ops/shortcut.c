#include "ops/shortcut.h"

#include "base/alloc.h"
#include "graph/tape.h"
#include "ops/layers.h"

static float sum_of_two(const void *settings, const View *inputs, const View *output, Element at) {
    (void)settings;
    return element_value(&inputs[0], at) + shortcut_term(&inputs[1], output, at);
}

static void run_add(const Step *step) {
    compute_elements(step, sum_of_two);
}

static void run_weighted_sum(const Step *step) {
    compute_elements(step, weighted_sum_value);
}

static void run_term_gradient(const Step *step) {
    compute_elements(step, term_gradient);
}

static float correlation(const View *source, const View *gradient, int channel) {
    double sum = 0;
    for (int picture = 0; picture < gradient->batch; picture++)
        for (int y = 0; y < gradient->height; y++)
            for (int x = 0; x < gradient->width; x++)
                sum += view_at(gradient, picture, y, x)[channel] *
                       shortcut_term(source, gradient, (Element){picture, y, x, channel});
    return (float)sum;
}

static void run_weight_gradient(const Step *step) {
    const ShortcutSettings *settings = step->settings;
    int terms = step->node->input_count - 2;
    const View *weights = &step->inputs[terms], *gradient = weights + 1, *output = step->outputs;
    view_clear(output);
    for (int term = 0; term < terms; term++)
        for (int c = 0; c < gradient->channels; c++)
            view_pixel(output, (size_t)term)[c % output->channels] +=
                correlation(&step->inputs[term], gradient, c);
    for (int c = 0; c < output->channels; c++)
        differentiate_normalization(weights, settings->weights_normalization, c, output);
}

static void derive_term(Tape *tape, const Node *node, ShortcutTerm term, const Tensor *operands,
                        int count) {
    Node *derived =
        tape_derive(tape, node, node->inputs[term.index], &term_gradient_op, operands, count);
    if (derived)
        derived->settings =
            memcpy(graph_allocate(tape_graph(tape), sizeof term), &term, sizeof term);
}

static void add_backward(Tape *tape, const Node *node, Tensor gradient) {
    const Graph *graph = tape_graph(tape);
    Tensor source = node->inputs[1];
    int common = min_int(source.channels, gradient.channels);
    tape_pass(tape, node->inputs[0], gradient);
    if (same_plane(tensor_shape(graph, source), tensor_shape(graph, gradient)))
        tape_pass(tape, tensor_slice(source, 0, common), tensor_slice(gradient, 0, common));
    else
        derive_term(tape, node, (ShortcutTerm){.index = 1}, &gradient, 1);
}

static void weighted_sum_backward(Tape *tape, const Node *node, Tensor gradient) {
    const ShortcutSettings *settings = node->settings;
    int terms = node->input_count - 1;
    Tensor weights = node->inputs[terms];
    for (int i = 0; i < terms; i++)
        derive_term(tape, node, (ShortcutTerm){settings->weights_normalization, i, true},
                    (Tensor[]){gradient, weights}, 2);
    Node *derived =
        tape_derive(tape, node, weights, &shortcut_weight_gradient_op, node->inputs, terms + 1);
    if (derived)
        node_add_input(derived, gradient);
}

const Op add_op = {.name = "add", .run = run_add, .backward = add_backward};
const Op weighted_sum_op = {
    .name = "weighted sum", .run = run_weighted_sum, .backward = weighted_sum_backward};
const Op term_gradient_op = {.name = "shortcut gradient", .run = run_term_gradient};
const Op shortcut_weight_gradient_op = {.name = "shortcut weight gradient",
                                        .run = run_weight_gradient};

static const char *const weights_types[] = {"none", "per_feature|per_layer", "per_channel", NULL};
static const char *const normalizations[] = {"none", "relu|avg_relu", "softmax", NULL};

static const Key keys[] = {
    LAYERS_KEY(ShortcutSettings, from),
    CHOICE_KEY(ShortcutSettings, activation, "linear", activation_names),
    CHOICE_KEY(ShortcutSettings, weights_type, "none", weights_types),
    CHOICE_KEY(ShortcutSettings, weights_normalization, "none", normalizations),
    {0},
};

static bool planes_fit(Shape a, Shape b) {
    Shape large = a.width > b.width ? a : b, small = a.width > b.width ? b : a;
    int ratio = large.width / small.width;
    return same_plane(a, b) || (ratio > 1 && ratio == large.height / small.height);
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    const ShortcutSettings *settings = layer->settings;
    if (settings->from.count == 0)
        return LAYER_FAIL(error, layer, NULL, "[shortcut] needs its source, as in from=-3");
    for (int i = 0; i < settings->from.count; i++) {
        if (!layer_add_input(layer, "from", &settings->from.items[i], error))
            return false;
        Shape source = network_shape(network, layer->inputs[i + 1]);
        if (!planes_fit(layer->shape, source))
            return LAYER_FAIL_SHAPE(
                error, layer, "from",
                "layer %d is %dx%d and layer %d is %dx%d; a shortcut needs equal "
                "sizes, or one a multiple of the other",
                layer->inputs[i + 1], source.width, source.height, layer->index - 1,
                layer->shape.width, layer->shape.height);
    }
    if (settings->weights_type != WEIGHTS_NONE)
        layer_add_parameter(layer, PARAMETER_SCALE, layer->input_count, 1,
                            settings->weights_type == WEIGHTS_PER_CHANNEL ? layer->shape.channels
                                                                          : 1);
    layer->flops = (double)shape_size(layer->shape) * settings->from.count;
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const ShortcutSettings *settings = layer->settings;
    Tensor sum = inputs[0];
    if (settings->weights_type == WEIGHTS_NONE) {
        for (int i = 1; i < layer->input_count; i++)
            sum = graph_apply(graph, layer->origin, &add_op, NULL, (Tensor[]){sum, inputs[i]}, 2,
                              layer->shape);
    } else {
        sum = graph_apply(graph, layer->origin, &weighted_sum_op, settings, inputs,
                          layer->input_count, layer->shape);
        node_add_input(&graph->nodes[graph->node_count - 1],
                       graph_parameter(graph, &layer->parameters[0]));
    }
    return graph_activate(graph, layer, &settings->activation, sum);
}

const LayerKind shortcut_layer = {.name = "shortcut",
                                  .keys = keys,
                                  .settings_size = sizeof(ShortcutSettings),
                                  .configure = configure,
                                  .lower = lower};
