// [batchnorm], and the bias or batch norm inside other layers.
#include "ops/batchnorm.h"

#include "ops/layers.h"
#include "ops/normalize.h"

static void run_bias(const Step *step) {
    const View *input = &step->inputs[BATCHNORM_INPUT], *output = &step->outputs[0];
    const float *bias = step->inputs[BATCHNORM_BIAS].data;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] = view_pixel(input, pixel)[c] + bias[c];
}

static void run_batchnorm(const Step *step) {
    const View *input = &step->inputs[BATCHNORM_INPUT], *output = &step->outputs[0];
    const float *bias = step->inputs[BATCHNORM_BIAS].data,
                *scale = step->inputs[BATCHNORM_SCALE].data;
    const float *mean = step->inputs[BATCHNORM_MEAN].data;
    const float *variance = step->inputs[BATCHNORM_VARIANCE].data;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        const float *in = view_pixel(input, pixel);
        float *out = view_pixel(output, pixel);
        for (int c = 0; c < output->channels; c++)
            out[c] =
                scale[c] * (in[c] - mean[c]) / sqrtf(variance[c] + BATCH_NORM_EPSILON) + bias[c];
    }
}

const Op bias_op = {.name = "bias", .run = run_bias};
const Op batchnorm_op = {.name = "batchnorm", .run = run_batchnorm};

void layer_add_batchnorm_parameters(Layer *layer, int channels) {
    layer_add_parameter(layer, PARAMETER_SCALE, 1, 1, channels);
    layer_add_parameter(layer, PARAMETER_MEAN, 1, 1, channels);
    layer_add_parameter(layer, PARAMETER_VARIANCE, 1, 1, channels);
}

Tensor graph_normalize(Graph *graph, const Layer *layer, const Layer *owner, Tensor input) {
    Tensor inputs[BATCHNORM_VARIANCE + 1] = {input};
    int count = 1;
    for (int i = 0; i < owner->parameter_count; i++)
        if (owner->parameters[i].role != PARAMETER_WEIGHTS)
            inputs[count++] = graph_parameter(graph, &owner->parameters[i]);
    if (graph->training)
        return graph_normalize_in_training(graph, layer, inputs, count > BATCHNORM_SCALE);
    const Op *op = count > BATCHNORM_SCALE ? &batchnorm_op : &bias_op;
    return graph_apply(graph, layer->origin, op, NULL, inputs, count, tensor_shape(graph, input));
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    layer_add_parameter(layer, PARAMETER_BIAS, 1, 1, layer->shape.channels);
    layer_add_batchnorm_parameters(layer, layer->shape.channels);
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    return graph_normalize(graph, layer, layer, inputs[0]);
}

const LayerKind batchnorm_layer = {
    .name = "batchnorm", .keys = no_keys, .configure = configure, .lower = lower};
