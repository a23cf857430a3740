#include "ops/crop.h"

#include "graph/tape.h"
#include "ops/layers.h"

static void run_crop(const Step *step) {
    compute_elements(step, cropped_value);
}

static void run_random_crop(const Step *step) {
    compute_elements(step, randomly_cropped_value);
}

static void run_gradient(const Step *step) {
    compute_elements(step, random_crop_gradient);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &random_crop_gradient_op, gradient, node->inputs[1]);
}

const Op crop_op = {.name = "crop", .run = run_crop};
const Op random_crop_op = {.name = "random crop", .run = run_random_crop, .backward = backward};
const Op random_crop_gradient_op = {.name = "random crop gradient", .run = run_gradient};

static const Key keys[] = {
    INT_KEY(CropSettings, crop_height, "1", 1, MAX_EXTENT),
    INT_KEY(CropSettings, crop_width, "1", 1, MAX_EXTENT),
    FLAG_KEY(CropSettings, flip, "0"),
    FLAG_KEY(CropSettings, noadjust, "0"),
    OMITTED_KEY("angle"),
    OMITTED_FACTOR_KEY("saturation"),
    OMITTED_FACTOR_KEY("exposure"),
    OMITTED_KEY("shift"),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    CropSettings *settings = layer->settings;
    settings->layer_index = layer->index;
    Shape *shape = &layer->shape;
    if (settings->crop_width > shape->width || settings->crop_height > shape->height)
        return LAYER_FAIL_SHAPE(
            error, layer, settings->crop_width > shape->width ? "crop_width" : "crop_height",
            "a crop of %dx%d does not fit in its input of %dx%d", settings->crop_width,
            settings->crop_height, shape->width, shape->height);
    shape->width = settings->crop_width;
    shape->height = settings->crop_height;
    return true;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    if (!graph->training)
        return graph_apply(graph, layer->origin, &crop_op, layer->settings, inputs, 1,
                           layer->shape);
    return graph_apply(graph, layer->origin, &random_crop_op, layer->settings,
                       (Tensor[]){inputs[0], graph->training->progress}, 2, layer->shape);
}

const LayerKind crop_layer = {.name = "crop",
                              .keys = keys,
                              .settings_size = sizeof(CropSettings),
                              .configure = configure,
                              .lower = lower};
