// [activation], and the activation that other layers end with.
#include "ops/activation.h"

#include "graph/tape.h"
#include "ops/layers.h"

const char *const activation_names[] = {"linear",
                                        "leaky|revleaky",
                                        "relu",
                                        "relu6",
                                        "relie",
                                        "ramp",
                                        "logistic",
                                        "loggy",
                                        "tanh",
                                        "hardtan",
                                        "lhtan",
                                        "plse",
                                        "elu",
                                        "selu",
                                        "swish|silu",
                                        "mish",
                                        "gelu",
                                        "hard_mish",
                                        "stair",
                                        "gelu_erf",
                                        "hard_sigmoid|hardsigmoid",
                                        "hard_swish|hardswish",
                                        "normalize_channels",
                                        "normalize_channels_softmax",
                                        "normalize_channels_softmax_maxval",
                                        NULL};

static void normalize_channels(Activation activation, const float *in, float *out, int channels) {
    float largest = activation == ACTIVATION_CHANNEL_SOFTMAX_MAXVAL ? -INFINITY : 0, sum = 1e-4F;
    for (int c = 0; activation == ACTIVATION_CHANNEL_SOFTMAX_MAXVAL && c < channels; c++)
        largest = fmaxf(largest, in[c]);
    for (int c = 0; c < channels; c++) {
        out[c] = activation == ACTIVATION_NORMALIZE_CHANNELS ? activate(ACTIVATION_RELU, in[c])
                                                             : expf(in[c] - largest);
        sum += out[c];
    }
    for (int c = 0; c < channels; c++)
        out[c] /= sum;
}

static void run_activation(const Step *step) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    Activation activation = *(const Activation *)step->settings;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        const float *in = view_pixel(input, pixel);
        float *out = view_pixel(output, pixel);
        if (!activation_is_fusable(activation))
            normalize_channels(activation, in, out, output->channels);
        else
            for (int c = 0; c < output->channels; c++)
                out[c] = activate(activation, in[c]);
    }
}

// It leaves out how the largest value moves the 1e-4 in the divisor.
static void differentiate_channels(Activation activation, const float *gradient, const float *in,
                                   float *out, int channels) {
    normalize_channels(activation, in, out, channels);
    float shared = 0, sum = 1e-4F;
    for (int c = 0; c < channels; c++) {
        shared += gradient[c] * out[c];
        sum += activate(ACTIVATION_RELU, in[c]);
    }
    for (int c = 0; c < channels; c++) {
        float slope = activation == ACTIVATION_NORMALIZE_CHANNELS
                          ? activation_slope(ACTIVATION_RELU, in[c]) / sum
                          : out[c];
        out[c] = slope * (gradient[c] - shared);
    }
}

static void run_activation_gradient(const Step *step) {
    const View *output = &step->outputs[0];
    Activation activation = *(const Activation *)step->settings;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        const float *gradient = view_pixel(&step->inputs[0], pixel);
        const float *in = view_pixel(&step->inputs[1], pixel);
        float *out = view_pixel(output, pixel);
        if (!activation_is_fusable(activation))
            differentiate_channels(activation, gradient, in, out, output->channels);
        else
            for (int c = 0; c < output->channels; c++)
                out[c] = gradient[c] * activation_slope(activation, in[c]);
    }
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &activation_gradient_op, gradient, node->inputs[0]);
}

const Op activation_op = {.name = "activation", .run = run_activation, .backward = backward};
const Op activation_gradient_op = {.name = "activation gradient", .run = run_activation_gradient};

Tensor graph_activate(Graph *graph, const Layer *layer, const Activation *activation,
                      Tensor input) {
    if (*activation == ACTIVATION_LINEAR)
        return input;
    return graph_apply(graph, layer->origin, &activation_op, activation, &input, 1,
                       tensor_shape(graph, input));
}

typedef struct {
    Activation activation;
} ActivationSettings;

static const Key keys[] = {
    CHOICE_KEY(ActivationSettings, activation, "linear", activation_names),
    {0},
};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const ActivationSettings *settings = layer->settings;
    return graph_activate(graph, layer, &settings->activation, inputs[0]);
}

const LayerKind activation_layer = {.name = "activation",
                                    .keys = keys,
                                    .settings_size = sizeof(ActivationSettings),
                                    .lower = lower};
