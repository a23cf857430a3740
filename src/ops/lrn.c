#include "ops/lrn.h"

#include "graph/tape.h"
#include "ops/layers.h"

// cuDNN's limits hold on every device, so that a cfg which runs on one runs on all.
enum { MAX_LRN_SIZE = 16 };
#define MIN_LRN_K 1e-5F
#define MIN_LRN_BETA 0.01F

static void run_lrn(const Step *step) {
    compute_elements(step, lrn_value);
}

static void run_gradient(const Step *step) {
    compute_elements(step, lrn_gradient);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    const Op *op = node->op == &lrn_op ? &lrn_gradient_op : &normalization_gradient_op;
    DERIVE(tape, node, 0, op, gradient, node->inputs[0], node->outputs[0]);
}

const Op lrn_op = {.name = "local response norm", .run = run_lrn, .backward = backward};
const Op lrn_gradient_op = {.name = "local response norm gradient", .run = run_gradient};
const Op normalization_op = {.name = "normalization", .run = run_lrn, .backward = backward};
const Op normalization_gradient_op = {.name = "normalization gradient", .run = run_gradient};

static const Key cudnn_keys[] = {
    INT_KEY(LrnSettings, size, "5", -INT_MAX, INT_MAX),
    FLOAT_KEY(LrnSettings, alpha, ".0001", 0, NO_LIMIT),
    FLOAT_KEY(LrnSettings, beta, ".75", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(LrnSettings, k, "2", -NO_LIMIT, NO_LIMIT),
    {0},
};

static const Key darknet_keys[] = {
    INT_KEY(LrnSettings, size, "5", 1, MAX_WINDOW),
    FLOAT_KEY(LrnSettings, alpha, ".0001", 0, NO_LIMIT),
    FLOAT_KEY(LrnSettings, beta, ".75", 0, NO_LIMIT),
    {"kappa", KEY_FLOAT, offsetof(LrnSettings, k), "1", .most = NO_LIMIT},
    {0},
};

static bool configure_cudnn(Layer *layer, const Network *network, Error *error) {
    (void)network;
    LrnSettings *lrn = layer->settings;
    if (lrn->size < 1 || lrn->size > MAX_LRN_SIZE)
        return LAYER_FAIL(error, layer, "size", "size=%d is outside cuDNN's range, 1 to %d",
                          lrn->size, MAX_LRN_SIZE);
    if (lrn->k < MIN_LRN_K)
        return LAYER_FAIL(error, layer, "k", "k=%g is outside cuDNN's range, %g or more", lrn->k,
                          MIN_LRN_K);
    if (lrn->beta < MIN_LRN_BETA)
        return LAYER_FAIL(error, layer, "beta", "beta=%g is outside cuDNN's range, %g or more",
                          lrn->beta, MIN_LRN_BETA);
    lrn->weight = lrn->alpha / (float)lrn->size;
    lrn->subtracted_channel = NO_CHANNEL;
    layer->flops = 2.0 * (double)shape_size(layer->shape) * lrn->size;
    return true;
}

static bool configure_darknet(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    LrnSettings *lrn = layer->settings;
    lrn->weight = lrn->alpha;
    lrn->subtracted_channel = lrn->size / 2 < layer->shape.channels ? lrn->size / 2 : NO_CHANNEL;
    layer->flops = 2.0 * (double)shape_size(layer->shape) * lrn->size;
    return true;
}

const LayerKind local_response_norm_layer = {.name = "local_response_norm",
                                             .keys = cudnn_keys,
                                             .settings_size = sizeof(LrnSettings),
                                             .configure = configure_cudnn,
                                             .op = &lrn_op};
const LayerKind normalization_layer = {.name = "normalization",
                                       .alias = "lrn",
                                       .keys = darknet_keys,
                                       .settings_size = sizeof(LrnSettings),
                                       .configure = configure_darknet,
                                       .op = &normalization_op};
