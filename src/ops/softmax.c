#include "ops/softmax.h"

#include "graph/tape.h"
#include "ops/layers.h"

static float *value_at(const Step *step, const View *view, int row, int index) {
    return (float *)view->data +
           element_offset(view, softmax_element(step->settings, view, row, index));
}

static void run_softmax(const Step *step) {
    const SoftmaxSettings *settings = step->settings;
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    int length = picture_size(input) / settings->groups;
#pragma omp parallel for
    for (int row = 0; row < input->batch * settings->groups; row++) {
        float largest = -INFINITY;
        double sum = 0;
        for (int i = 0; i < length; i++)
            largest = fmaxf(largest, *value_at(step, input, row, i));
        for (int i = 0; i < length; i++)
            sum += *value_at(step, output, row, i) =
                expf((*value_at(step, input, row, i) - largest) / settings->temperature);
        for (int i = 0; i < length; i++)
            *value_at(step, output, row, i) /= (float)sum;
    }
}

static void run_gradient(const Step *step) {
    const SoftmaxSettings *settings = step->settings;
    const View *gradient = &step->inputs[0], *p = &step->inputs[1];
    int length = picture_size(p) / settings->groups;
#pragma omp parallel for
    for (int row = 0; row < p->batch * settings->groups; row++) {
        float mean = 0;
        for (int i = 0; i < length; i++)
            mean += *value_at(step, gradient, row, i) * *value_at(step, p, row, i);
        for (int i = 0; i < length; i++)
            *value_at(step, &step->outputs[0], row, i) =
                *value_at(step, p, row, i) * (*value_at(step, gradient, row, i) - mean) /
                settings->temperature;
    }
}

static void run_loss(const Step *step) {
    compute_loss(step, softmax_loss);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &softmax_gradient_op, gradient, node->outputs[0]);
}

const Op softmax_op = {
    .name = "softmax", .run = run_softmax, .backward = backward, .prefers_fp32 = true};
const Op scored_softmax_op = {
    .name = "softmax", .run = run_softmax, .backward = pass_gradient, .prefers_fp32 = true};
const Op softmax_gradient_op = {
    .name = "softmax gradient", .run = run_gradient, .prefers_fp32 = true};
const Op softmax_loss_op = {
    .name = "softmax loss", .run = run_loss, .is_loss = true, .prefers_fp32 = true};

static const Key keys[] = {
    INT_KEY(SoftmaxSettings, groups, "1", 1, MAX_CHANNELS),
    FLOAT_KEY(SoftmaxSettings, temperature, "1", 1e-6, NO_LIMIT),
    FLAG_KEY(SoftmaxSettings, noloss, "0"),
    OMITTED_KEY("spatial"),
    REFUSED_KEY("tree"),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    int groups = ((const SoftmaxSettings *)layer->settings)->groups;
    size_t size = shape_size(layer->shape);
    layer->flops = (double)size;
    return size % (size_t)groups == 0 ||
           LAYER_FAIL(error, layer, "groups", "groups=%d must divide the %zu values of the input",
                      groups, size);
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const SoftmaxSettings *settings = layer->settings;
    bool before_cost =
        layer->index + 1 < layer->network->layer_count && layer[1].kind == &cost_layer;
    bool scored = layer_has_targets(graph, layer) && (!settings->noloss || before_cost);
    Tensor output = graph_apply(graph, layer->origin, scored ? &scored_softmax_op : &softmax_op,
                                settings, inputs, 1, layer->shape);
    if (scored && !settings->noloss)
        graph_add_loss(graph, layer->origin, &softmax_loss_op, settings, output);
    return output;
}

const LayerKind softmax_layer = {.name = "softmax",
                                 .alias = "soft",
                                 .keys = keys,
                                 .settings_size = sizeof(SoftmaxSettings),
                                 .configure = configure,
                                 .lower = lower};
