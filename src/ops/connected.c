#include "ops/connected.h"

#include <string.h>

#include "graph/tape.h"
#include "ops/batchnorm.h"
#include "ops/layers.h"

static void run_reshape(const Step *step) {
    compute_elements(step, reshaped_value);
}

static void run_connected(const Step *step) {
    const View *input = &step->inputs[CONNECTED_INPUT], *output = &step->outputs[0];
#pragma omp parallel for collapse(2)
    for (int row = 0; row < output->channels; row++) {
        for (int picture = 0; picture < output->batch; picture++) {
            const float *in = view_at(input, picture, 0, 0);
            const float *weights = view_at(&step->inputs[CONNECTED_WEIGHTS], row, 0, 0);
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int i = 0; i < input->channels; i++)
                sum += in[i] * weights[i];
            view_at(output, picture, 0, 0)[row] = sum;
        }
    }
}

// Each row of the output is a sum of the second input's rows, weighted by the gradient.
static void combine_rows(const Step *step, bool gradient_is_transposed) {
    const View *gradient = &step->inputs[0], *rows = &step->inputs[1], *output = &step->outputs[0];
    int length = picture_size(output);
#pragma omp parallel for
    for (int i = 0; i < output->batch; i++) {
        float *out = view_at(output, i, 0, 0);
        memset(out, 0, sizeof *out * length);
        for (int j = 0; j < rows->batch; j++) {
            const float *row = view_at(rows, j, 0, 0);
            float factor = gradient_is_transposed ? view_at(gradient, j, 0, 0)[i]
                                                  : view_at(gradient, i, 0, 0)[j];
            for (int k = 0; k < length; k++)
                out[k] += factor * row[k];
        }
    }
}

static void run_input_gradient(const Step *step) {
    combine_rows(step, false);
}

static void run_weight_gradient(const Step *step) {
    combine_rows(step, true);
}

static void reshape_backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &reshape_op, gradient);
}

static void connected_backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, CONNECTED_INPUT, &connected_input_gradient_op, gradient,
           node->inputs[CONNECTED_WEIGHTS]);
    DERIVE(tape, node, CONNECTED_WEIGHTS, &connected_weight_gradient_op, gradient,
           node->inputs[CONNECTED_INPUT]);
}

const Op reshape_op = {.name = "reshape", .run = run_reshape, .backward = reshape_backward};
const Op connected_op = {.name = "connected", .run = run_connected, .backward = connected_backward};
const Op connected_input_gradient_op = {.name = "connected input gradient",
                                        .run = run_input_gradient};
const Op connected_weight_gradient_op = {.name = "connected weight gradient",
                                         .run = run_weight_gradient};

static const Key keys[] = {
    INT_KEY(ConnectedSettings, output, "1", 1, MAX_CHANNELS),
    FLAG_KEY(ConnectedSettings, batch_normalize, "0"),
    CHOICE_KEY(ConnectedSettings, activation, "logistic", activation_names),
    {0},
};

// Unlike a convolution's, the weights come before the batch norm in the file.
enum { BIAS_PARAMETER, WEIGHTS_PARAMETER };

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    const ConnectedSettings *settings = layer->settings;
    Shape input = layer->shape;
    layer_add_parameter(layer, PARAMETER_BIAS, 1, 1, settings->output);
    layer_add_parameter(layer, PARAMETER_WEIGHTS, settings->output, input.height * input.width,
                        input.channels);
    if (settings->batch_normalize)
        layer_add_batchnorm_parameters(layer, settings->output);
    layer->shape = (Shape){settings->output, 1, 1};
    layer->flops = 2.0 * (double)shape_size(input) * settings->output;
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const ConnectedSettings *settings = layer->settings;
    Shape input = tensor_shape(graph, inputs[0]), flat = {(int)shape_size(input), 1, 1};
    Tensor operands[] = {inputs[0], graph_parameter(graph, &layer->parameters[WEIGHTS_PARAMETER])};
    if (!graph->training)
        graph->storages[operands[CONNECTED_WEIGHTS].storage].kind = STORAGE_CONSTANT;
    if (!same_shape(input, flat))
        operands[CONNECTED_INPUT] =
            graph_apply(graph, layer->origin, &reshape_op, NULL, inputs, 1, flat);
    Tensor tensor =
        graph_apply(graph, layer->origin, &connected_op, NULL, operands, 2, layer->shape);
    tensor = graph_normalize(graph, layer, layer, tensor);
    return graph_activate(graph, layer, &settings->activation, tensor);
}

const LayerKind connected_layer = {.name = "connected",
                                   .alias = "conn",
                                   .keys = keys,
                                   .settings_size = sizeof(ConnectedSettings),
                                   .configure = configure,
                                   .lower = lower};
