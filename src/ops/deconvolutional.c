#include "ops/deconvolutional.h"

#include "graph/tape.h"
#include "ops/batchnorm.h"
#include "ops/convolutional.h"
#include "ops/layers.h"

static void run_col2im(const Step *step) {
    compute_elements(step, col2im_value);
}

static void run_im2col(const Step *step) {
    compute_elements(step, im2col_value);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &im2col_op, gradient);
}

const Op col2im_op = {.name = "col2im", .run = run_col2im, .backward = backward};
const Op im2col_op = {.name = "im2col", .run = run_im2col};

typedef struct {
    int filters, size, stride, padding;
    Activation activation;
    Col2im window;
} DeconvolutionalSettings;

enum { BIASES, WEIGHTS };

static const Key keys[] = {
    INT_KEY(DeconvolutionalSettings, filters, "1", 1, MAX_CHANNELS),
    INT_KEY(DeconvolutionalSettings, size, "2", 1, MAX_WINDOW),
    INT_KEY(DeconvolutionalSettings, stride, "2", 1, MAX_WINDOW),
    INT_KEY(DeconvolutionalSettings, padding, "0", 0, MAX_WINDOW),
    CHOICE_KEY(DeconvolutionalSettings, activation, "linear", activation_names),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    DeconvolutionalSettings *settings = layer->settings;
    Shape input = layer->shape;
    double shares = (double)settings->size * settings->size * settings->filters;
    if (shares > MAX_CHANNELS || shares * input.height * input.width > INT_MAX)
        return LAYER_FAIL(error, layer, "filters",
                          "size * size * filters is %.0f, over the limit of %d, or of %d for all "
                          "input pixels together",
                          shares, MAX_CHANNELS, INT_MAX);
    settings->window = (Col2im){settings->size, settings->stride, settings->padding};
    int margin = settings->size - 2 * settings->padding;
    layer->shape = (Shape){settings->filters, (input.height - 1) * settings->stride + margin,
                           (input.width - 1) * settings->stride + margin};
    layer->flops = 2 * (double)shape_size(input) * shares;
    layer_add_parameter(layer, PARAMETER_BIAS, 1, 1, settings->filters);
    layer_add_parameter(layer, PARAMETER_WEIGHTS, (int)shares, 1, input.channels);
    return true;
}

// The biases once for each tap.
static Tensor repeated_biases(Graph *graph, const Layer *layer) {
    const float *biases = layer->parameters[BIASES].values;
    int count = layer->parameters[WEIGHTS].rows;
    float *repeated = biases ? graph_allocate(graph, sizeof(float) * count) : NULL;
    for (int i = 0; repeated && i < count; i++)
        repeated[i] = biases[i % layer->shape.channels];
    return graph_add_state(graph, 1, (size_t)count, repeated);
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    static const Window pointwise = {
        .size = 1, .stride_x = 1, .stride_y = 1, .dilation = 1, .groups = 1};
    const DeconvolutionalSettings *settings = layer->settings;
    Shape shares = tensor_shape(graph, inputs[0]);
    shares.channels = layer->parameters[WEIGHTS].rows;
    Tensor operands[] = {inputs[0], graph_parameter(graph, &layer->parameters[WEIGHTS])};
    Tensor tensor =
        graph_apply(graph, layer->origin, &convolution_op, &pointwise, operands, 2, shares);
    // Where col2im only moves values, the bias and activation can go first and fuse.
    bool finishes_first = settings->size == settings->stride && !graph->training &&
                          activation_is_fusable(settings->activation);
    if (finishes_first) {
        tensor = graph_apply(graph, layer->origin, &bias_op, NULL,
                             (Tensor[]){tensor, repeated_biases(graph, layer)}, 2, shares);
        tensor = graph_activate(graph, layer, &settings->activation, tensor);
    }
    tensor =
        graph_apply(graph, layer->origin, &col2im_op, &settings->window, &tensor, 1, layer->shape);
    if (finishes_first)
        return tensor;
    tensor = graph_normalize(graph, layer, layer, tensor);
    return graph_activate(graph, layer, &settings->activation, tensor);
}

const LayerKind deconvolutional_layer = {.name = "deconvolutional",
                                         .alias = "deconv",
                                         .keys = keys,
                                         .settings_size = sizeof(DeconvolutionalSettings),
                                         .configure = configure,
                                         .lower = lower};
