#include "ops/region.h"

#include "ops/layers.h"
#include "ops/region_loss.h"

static void run_head_output(const Step *step) {
    compute_elements(step, head_output);
}

static void run_loss(const Step *step) {
    compute_loss(step, region_loss);
}

const Op region_loss_op = {.name = "region loss", .run = run_loss, .is_loss = true};
const Op head_output_op = {.name = "head output", .run = run_head_output};

Tensor lower_head_output(Graph *graph, const Layer *layer, const Tensor *inputs) {
    return graph_apply(graph, layer->origin, &head_output_op, layer->head, inputs, 1, layer->shape);
}

static const Key keys[] = {
    HEAD_KEYS,
    INT_KEY(RegionSettings, coords, "4", 4, 4),
    FLAG_KEY(RegionSettings, softmax, "0"),
    REFUSED_KEY("tree"),
    REFUSED_KEY("map"),
    REFUSED_KEY("classfix"),
    TRAINING_KEYS_FOLLOW,
    HEAD_AUGMENTATION_KEYS,
    FLAG_KEY(RegionSettings, bias_match, "0"),
    FLAG_KEY(RegionSettings, rescore, "0"),
    FLOAT_KEY(RegionSettings, thresh, ".5", 0, NO_LIMIT),
    FLOAT_KEY(RegionSettings, coord_scale, "1", 0, NO_LIMIT),
    FLOAT_KEY(RegionSettings, object_scale, "1", 0, NO_LIMIT),
    FLOAT_KEY(RegionSettings, noobject_scale, "1", 0, NO_LIMIT),
    FLOAT_KEY(RegionSettings, class_scale, "1", 0, NO_LIMIT),
    FLAG_KEY(YoloSettings, focal_loss, "0"),
    IGNORED_KEY("absolute"),
    IGNORED_KEY("log"),
    IGNORED_KEY("sqrt"),
    IGNORED_KEY("mask_scale"),
    {0},
};

// Anchors are in cells of the grid.
static bool configure(Layer *layer, const Network *network, Error *error) {
    RegionSettings *settings = layer->settings;
    YoloSettings *shared = &settings->shared;
    shared->head = (Head){.kind = HEAD_REGION,
                          .classes = shared->classes,
                          .scale_xy = 1,
                          .softmax = settings->softmax};
    return head_take_anchors(&shared->head, layer, &shared->anchors, shared->num, &shared->mask,
                             layer->shape.width, layer->shape.height, error) &&
           layer_set_head(layer, network, &shared->head, error);
}

const LayerKind region_layer = {.name = "region",
                                .keys = keys,
                                .settings_size = sizeof(RegionSettings),
                                .configure = configure,
                                .lower = lower_head_output};
