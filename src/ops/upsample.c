#include "ops/upsample.h"

#include "graph/backward.h"
#include "ops/layers.h"

static void run_upsample(const Step *step) {
    const View *output = &step->outputs[0];
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++)
        for (int y = 0; y < output->height; y++)
            for (int x = 0; x < output->width; x++)
                for (int c = 0; c < output->channels; c++)
                    view_at(output, picture, y, x)[c] =
                        upsampled_value(step->settings, &step->inputs[0], picture, y, x, c);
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
