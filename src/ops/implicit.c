#include "ops/implicit.h"

#include "graph/tape.h"
#include "ops/layers.h"

static void run_implicit(const Step *step) {
    compute_elements(step, implicit_value);
}

static void run_gradient(const Step *step) {
    compute_elements(step, implicit_gradient);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &implicit_gradient_op, gradient);
}

const Op implicit_op = {.name = "implicit", .run = run_implicit, .backward = backward};
const Op implicit_gradient_op = {.name = "implicit gradient", .run = run_gradient};

typedef struct {
    int filters, atoms;
    float mean, std;
} ImplicitSettings;

static const Key keys[] = {
    INT_KEY(ImplicitSettings, filters, "128", 1, MAX_CHANNELS),
    INT_KEY(ImplicitSettings, atoms, "1", 1, MAX_EXTENT),
    FLOAT_KEY(ImplicitSettings, mean, "0", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(ImplicitSettings, std, ".2", 0, NO_LIMIT),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    const ImplicitSettings *settings = layer->settings;
    layer->input_count = 0;
    layer->shape = (Shape){settings->filters, settings->atoms, 1};
    layer_add_parameter(layer, PARAMETER_WEIGHTS, 1, settings->atoms, settings->filters);
    layer->parameters[0].initial_mean = settings->mean;
    layer->parameters[0].initial_spread = settings->std;
    return true;
}

const LayerKind implicit_layer = {.name = "implicit",
                                  .keys = keys,
                                  .settings_size = sizeof(ImplicitSettings),
                                  .configure = configure,
                                  .op = &implicit_op};
