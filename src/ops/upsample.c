#include "ops/upsample.h"

#include "graph/tape.h"
#include "ops/elements.h"
#include "ops/layers.h"

static float upsampled_value(const void *layer, const View *input, const View *output, Element at) {
    (void)output;
    const UpsampleSettings *settings = layer;
    int block = max_int(-settings->stride, 1), stride = max_int(settings->stride, 1);
    int y = at.y / stride, x = at.x / stride;
    // As the gradient of block sums, it may have rows and columns that no block took.
    if (y >= input->height || x >= input->width)
        return 0;
    float sum = 0;
    for (int v = 0; v < block; v++)
        for (int u = 0; u < block; u++)
            sum += view_at(input, at.picture, y * block + v, x * block + u)[at.channel];
    return settings->scale * sum;
}

static void run_upsample(const Step *step) {
    compute_elements(step, upsampled_value);
}

// Repeating pixels and summing blocks are each other's gradients.
static void backward(Tape *tape, const Node *node, Tensor gradient) {
    UpsampleSettings *reversed = graph_allocate(tape_graph(tape), sizeof *reversed);
    *reversed = *(const UpsampleSettings *)node->settings;
    reversed->stride = -reversed->stride;
    Node forward = *node;
    forward.settings = reversed;
    DERIVE(tape, &forward, 0, &upsample_op, gradient);
}

const Op upsample_op = {.name = "upsample", .run = run_upsample, .backward = backward};

static const Key keys[] = {
    INT_KEY(UpsampleSettings, stride, "2", -MAX_WINDOW, MAX_WINDOW),
    FLOAT_KEY(UpsampleSettings, scale, "1", -NO_LIMIT, NO_LIMIT),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    int stride = ((const UpsampleSettings *)layer->settings)->stride;
    if (stride == 0)
        return LAYER_FAIL(error, layer, "stride",
                          "stride=0 has no meaning; stride=2 doubles the size");
    Shape *shape = &layer->shape;
    shape->width = stride > 0 ? shape->width * stride : shape->width / -stride;
    shape->height = stride > 0 ? shape->height * stride : shape->height / -stride;
    return true;
}

const LayerKind upsample_layer = {.name = "upsample",
                                  .keys = keys,
                                  .settings_size = sizeof(UpsampleSettings),
                                  .configure = configure,
                                  .op = &upsample_op};
