#include "ops/softmax.h"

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

const Op softmax_op = {.name = "softmax", .run = run_softmax};

static const Key keys[] = {
    INT_KEY(SoftmaxSettings, groups, "1", 1, MAX_CHANNELS),
    FLOAT_KEY(SoftmaxSettings, temperature, "1", 1e-6, NO_LIMIT),
    FLAG_KEY(SoftmaxSettings, noloss, "0"),
    IGNORED_KEY("spatial"),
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

const LayerKind softmax_layer = {.name = "softmax",
                                 .alias = "soft",
                                 .keys = keys,
                                 .settings_size = sizeof(SoftmaxSettings),
                                 .configure = configure,
                                 .op = &softmax_op};
