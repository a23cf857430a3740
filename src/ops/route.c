// [route]: one source is a view; several are copied side by side, until a pass elides the copies.
#include <string.h>

#include "graph/tape.h"
#include "ops/layers.h"

static void run_copy(const Step *step) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        memcpy(view_pixel(output, pixel), view_pixel(input, pixel),
               sizeof(float) * output->channels);
}

const Op copy_op = {.name = "copy", .run = run_copy, .backward = pass_gradient};

typedef struct {
    LayerList layers;
    int groups, group_id;
} RouteSettings;

static const Key keys[] = {
    LAYERS_KEY(RouteSettings, layers),
    INT_KEY(RouteSettings, groups, "1", 1, MAX_CHANNELS),
    INT_KEY(RouteSettings, group_id, "0", 0, MAX_CHANNELS),
    {0},
};

static bool add_source(Layer *layer, const Network *network, const LayerReference *reference,
                       Error *error) {
    const RouteSettings *settings = layer->settings;
    if (!layer_add_sliced_input(layer, "layers", reference, error))
        return false;
    int index = layer->inputs[layer->input_count - 1];
    Shape first = network_shape(network, layer->inputs[0]), source = network_shape(network, index);
    if (!same_plane(first, source))
        return LAYER_FAIL_SHAPE(
            error, layer, "layers",
            "layer %d is %dx%d and layer %d is %dx%d; a route joins layers of one size",
            layer->inputs[0], first.width, first.height, index, source.width, source.height);
    if (reference->end_channel > source.channels)
        return LAYER_FAIL(error, layer, "layers",
                          "the slice [%d:%d] reaches past the %d channels of layer %d",
                          reference->first_channel, reference->end_channel, source.channels, index);
    if (reference->end_channel)
        source.channels = reference->end_channel - reference->first_channel;
    if (source.channels % settings->groups)
        return LAYER_FAIL(error, layer, "groups",
                          "groups=%d must divide the %d channels of layer %d", settings->groups,
                          source.channels, index);
    layer->shape = (Shape){layer->shape.channels + source.channels / settings->groups, first.height,
                           first.width};
    return true;
}

static bool configure(Layer *layer, const Network *network, Error *error) {
    const RouteSettings *settings = layer->settings;
    if (settings->layers.count == 0)
        return LAYER_FAIL(error, layer, NULL, "[route] needs its sources, as in layers=-1,-3");
    if (settings->group_id >= settings->groups)
        return LAYER_FAIL(error, layer, "group_id", "with groups=%d, group_id must be 0 to %d",
                          settings->groups, settings->groups - 1);
    layer->input_count = layer->shape.channels = 0;
    for (int i = 0; i < settings->layers.count; i++)
        if (!add_source(layer, network, &settings->layers.items[i], error))
            return false;
    return true;
}

static Tensor chosen_channels(const RouteSettings *settings, const Tensor *inputs, int index) {
    const LayerReference *slice = &settings->layers.items[index];
    Tensor source = inputs[index];
    if (slice->end_channel)
        source =
            tensor_slice(source, slice->first_channel, slice->end_channel - slice->first_channel);
    source.channels /= settings->groups;
    source.first_channel += settings->group_id * source.channels;
    return source;
}

// Source `*next`, and those after it that continue it in its storage: the parts of a split tensor
// are then whole again, and can move into the concatenation.
static Tensor take_sources(const Layer *layer, const Tensor *inputs, int *next) {
    Tensor run = chosen_channels(layer->settings, inputs, (*next)++);
    for (; *next < layer->input_count; ++*next) {
        Tensor source = chosen_channels(layer->settings, inputs, *next);
        if (source.storage != run.storage ||
            source.first_channel != run.first_channel + run.channels)
            break;
        run.channels += source.channels;
    }
    return run;
}

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    if (layer->input_count == 1)
        return chosen_channels(layer->settings, inputs, 0);
    Tensor joined = graph_add_tensor(graph, layer->shape);
    for (int next = 0, first_channel = 0; next < layer->input_count;) {
        Tensor source = take_sources(layer, inputs, &next);
        Node *copy = graph_add_node(graph, layer->origin, &copy_op, NULL);
        node_add_input(copy, source);
        node_add_output(copy, (Tensor){joined.storage, first_channel, source.channels});
        first_channel += source.channels;
    }
    return joined;
}

const LayerKind route_layer = {.name = "route",
                               .keys = keys,
                               .settings_size = sizeof(RouteSettings),
                               .configure = configure,
                               .lower = lower};
