#include "ops/reorg.h"

#include "graph/tape.h"
#include "ops/layers.h"

// Any larger, and the channels that a stride gives could overflow before they are checked.
enum { MAX_REORG_STRIDE = 32 };

static void run_reorg(const Step *step) {
    compute_elements(step, reorganized_value);
}

// The gradient goes through the inverse permutation.
static void backward(Tape *tape, const Node *node, Tensor gradient) {
    const ReorgSettings *forward = node->settings;
    ReorgSettings *inverse = graph_allocate(tape_graph(tape), sizeof *inverse);
    *inverse = (ReorgSettings){forward->stride, !forward->reverse, !forward->input_is_deep};
    Node *added = DERIVE(tape, node, 0, &reorg_op, gradient);
    if (added)
        added->settings = inverse;
}

const Op reorg_op = {.name = "reorg", .run = run_reorg, .backward = backward};

static const Key keys[] = {
    INT_KEY(ReorgSettings, stride, "1", 1, MAX_REORG_STRIDE),
    FLAG_KEY(ReorgSettings, reverse, "0"),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    ReorgSettings *settings = layer->settings;
    settings->input_is_deep = layer->kind == &reorg_layer;
    Shape in = layer->shape;
    int stride = settings->stride, block = stride * stride;
    int multiple = settings->input_is_deep ? block : settings->reverse ? block * block : 1;
    if (in.channels % multiple)
        return LAYER_FAIL(error, layer, "stride",
                          "with stride=%d this layer needs a multiple of %d channels, not %d",
                          stride, multiple, in.channels);
    if (!settings->reverse && (in.width % stride || in.height % stride))
        return LAYER_FAIL_SHAPE(error, layer, "stride",
                                "stride=%d must divide the input's width and height, %dx%d", stride,
                                in.width, in.height);
    layer->shape = settings->reverse
                       ? (Shape){in.channels / block, in.height * stride, in.width * stride}
                       : (Shape){in.channels * block, in.height / stride, in.width / stride};
    return true;
}

const LayerKind reorg_layer = {.name = "reorg",
                               .keys = keys,
                               .settings_size = sizeof(ReorgSettings),
                               .configure = configure,
                               .op = &reorg_op};
const LayerKind reorg3d_layer = {.name = "reorg3d",
                                 .keys = keys,
                                 .settings_size = sizeof(ReorgSettings),
                                 .configure = configure,
                                 .op = &reorg_op};
