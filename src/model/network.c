#include "model/network.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cfg/letter_case.h"
#include "model/layer_names.h"
#include "model/network_json.h"
#include "model/overrides.h"
#include "ops/layers.h"

#define MAX_TENSOR_VALUES ((size_t)INT_MAX)
#define MAX_PARAMETER_VALUES ((double)INT_MAX)
enum { MAX_CONNECTIONS = 65536, SIZE_SEARCH_RANGE = 256 };

static bool check_shape(Shape shape, const CfgSection *section, Error *error) {
    if (shape.width < 1 || shape.height < 1)
        return CFG_FAIL_AS(error, ERROR_SHAPE, section, NULL,
                           "[%s] leaves no pixels: its input is too small", section->name);
    if (shape.width > MAX_EXTENT || shape.height > MAX_EXTENT || shape.channels > MAX_CHANNELS ||
        shape_size(shape) > MAX_TENSOR_VALUES)
        return CFG_FAIL(error, section, NULL,
                        "[%s] gives %dx%dx%d, over the limit of %d pixels a side, %d channels or "
                        "%zu values in all",
                        section->name, shape.width, shape.height, shape.channels, MAX_EXTENT,
                        MAX_CHANNELS, MAX_TENSOR_VALUES);
    return true;
}

static bool configure_layer(Network *network, Layer *layer, Error *error) {
    layer->input_count = layer->parameter_count = 0;
    APPEND(layer->inputs, layer->input_count, layer->index - 1);
    layer->shape = network_shape(network, layer->index - 1);
    return (!layer->kind->configure || layer->kind->configure(layer, network, error)) &&
           check_shape(layer->shape, layer->section, error);
}

static bool configure_layers(Network *network, int width, int height, Error *error) {
    network->input = (Shape){network->settings.channels, height, width};
    if (!check_shape(network->input, &network->cfg->sections[0], error))
        return false;
    double values = 0;
    int connections = 0;
    for (int i = 0; i < network->layer_count; i++) {
        Layer *layer = &network->layers[i];
        if (!configure_layer(network, layer, error))
            return false;
        for (const Parameter *p = layer->parameters; p < layer->parameters + layer->parameter_count;
             p++)
            values += (double)p->rows * p->taps * p->channels;
        if (values > MAX_PARAMETER_VALUES)
            return LAYER_FAIL(error, layer, NULL, "the network is over the limit of %.0f weights",
                              MAX_PARAMETER_VALUES);
        connections += layer->input_count;
        if (connections > MAX_CONNECTIONS)
            return LAYER_FAIL(error, layer, NULL,
                              "the network is over the limit of %d connections between layers",
                              MAX_CONNECTIONS);
    }
    return true;
}

// Many irregular sizes fit too, but users expect a multiple of the network's stride.
static int nearest_valid_side(Network *network, int side, int direction) {
    Error ignored;
    for (int multiple = 32; multiple >= 1; multiple /= 32) {
        int first = direction > 0 ? round_up(side + 1, multiple) : (side - 1) / multiple * multiple;
        for (int other = first; other > 0 && abs(other - side) <= SIZE_SEARCH_RANGE;
             other += direction * multiple)
            if (configure_layers(network, other, other, &ignored))
                return other;
    }
    return 0;
}

static void suggest_side(Network *network, const char *key, int side, Error *error) {
    Error ignored;
    if (configure_layers(network, side, side, &ignored))
        return;
    int below = nearest_valid_side(network, side, -1), above = nearest_valid_side(network, side, 1);
    if (!below && !above)
        return;
    error_append(error, ". %s: %s=%d does not fit this network; the nearest valid %s is %d",
                 cfg_place(&network->cfg->sections[0], key).text, key, side, key,
                 below ? below : above);
    if (below && above)
        error_append(error, " or %d", above);
}

static bool configure_or_suggest(Network *network, int width, int height, Error *error) {
    if (configure_layers(network, width, height, error))
        return true;
    if (error->kind == ERROR_SHAPE) {
        suggest_side(network, "width", width, error);
        suggest_side(network, "height", height, error);
    }
    return false;
}

bool network_resize(Network *network, int width, int height, Error *error) {
    Shape before = network->input;
    size_t parameters_before = network_parameter_size(network);
    if (configure_or_suggest(network, width, height, error) &&
        (network_parameter_size(network) == parameters_before ||
         FAIL(error, "%s: the weights of this network fit one input size only",
              network->cfg->path)))
        return true;
    Error ignored;
    configure_layers(network, before.width, before.height, &ignored);
    return false;
}

static bool check_device_key(const Layer *layer, Error *error) {
    const char *device = layer->common.device;
    if (!device || strcmp(device, "cpu") == 0 || strcmp(device, "gpu") == 0)
        return true;
    if (strncmp(device, "gpu:", 4) == 0 && device[4] &&
        !device[4 + strspn(device + 4, "0123456789")])
        return true;
    return LAYER_FAIL(error, layer, "device", "unknown device \"%.40s\"; write cpu, gpu or gpu:N",
                      device);
}

static bool read_int8_range(const Layer *layer, Interval *range, Error *error) {
    const FloatList *numbers = &layer->common.int8_range;
    if (numbers->count == 2)
        *range = (Interval){numbers->items[0], numbers->items[1]};
    return numbers->count == 0 || interval_is_set(*range) ||
           LAYER_FAIL(error, layer, "int8_range",
                      "int8_range takes the lowest and then the highest input, as in "
                      "int8_range=-0.28,12.5");
}

static Origin origin_of(const Layer *layer) {
    const CommonSettings *keys = &layer->common;
    return (Origin){.index = layer->index,
                    .kind = layer->kind->name,
                    .place = must_strdup(cfg_place(layer->section, NULL).text),
                    .device = keys->device ? keys->device : "",
                    .device_place = must_strdup(cfg_place(layer->section, "device").text),
                    .precision = keys->precision,
                    .stream = keys->stream,
                    .wait_stream = keys->wait_stream,
                    .only_forward = keys->onlyforward != 0};
}

static bool read_layer(Network *network, const CfgSection *section, Error *error) {
    const LayerKind *kind = layer_kind_of(section, error);
    if (!kind)
        return false;
    Origin *origin = &network->origins[network->layer_count];
    Layer *layer = &network->layers[network->layer_count];
    *layer = (Layer){.kind = kind,
                     .section = section,
                     .network = network,
                     .origin = origin,
                     .index = network->layer_count++,
                     .settings = must_calloc(1, kind->settings_size)};
    if (!keys_read(kind->keys, section, layer->settings, error) ||
        !keys_read(common_keys, section, &layer->common, error))
        return false;
    keys_warn_unknown(section, kind->keys, common_keys);
    *origin = origin_of(layer);
    return check_device_key(layer, error) && read_int8_range(layer, &origin->int8_range, error);
}

static bool check_input_size(const Network *network, Error *error) {
    const NetSettings *net = &network->settings;
    const char *missing = !net->width      ? "width"
                          : !net->height   ? "height"
                          : !net->channels ? "channels"
                                           : NULL;
    return !missing ||
           CFG_FAIL(error, &network->cfg->sections[0], missing,
                    "[net] needs %s above 0, as in width=416, height=416 and channels=3", missing);
}

static bool read_sections(Network *network, Error *error) {
    const Cfg *cfg = network->cfg;
    if (cfg->section_count == 0)
        return FAIL(error, "%s:1: the file has no sections; a cfg starts with [net]", cfg->path);
    const CfgSection *net = &cfg->sections[0];
    if (!is_net_section(net->name))
        return CFG_FAIL(error, net, NULL, "a cfg starts with [net], not [%.40s]", net->name);
    if (cfg->section_count == 1)
        return CFG_FAIL(error, net, NULL, "no layer follows [net]; the file may be cut short");
    if (!keys_read(net_keys, net, &network->settings, error))
        return false;
    keys_warn_unknown(net, net_keys, NULL);
    network->layers = NEW_ARRAY(Layer, cfg->section_count - 1);
    network->origins = NEW_ARRAY(Origin, cfg->section_count - 1);
    for (int i = 1; i < cfg->section_count; i++)
        if (!read_layer(network, &cfg->sections[i], error))
            return false;
    return check_input_size(network, error) &&
           net_preprocessing(&network->settings, net, &network->preprocessing, error) &&
           network_resolve_names(network, error);
}

Network *network_create(Cfg *cfg, const char *const *overrides, int override_count, Error *error) {
    Network *network = NEW(Network);
    network->cfg = cfg;
    network->messages_given = NEW(OnceSet);
    bool ok = true;
    for (int i = 0; ok && i < override_count; i++)
        ok = cfg_apply_override(cfg, overrides[i], error);
    if (ok && read_sections(network, error) &&
        configure_or_suggest(network, network->settings.width, network->settings.height, error))
        return network;
    network_free(network);
    return NULL;
}

Network *network_load(const char *cfg_path, const char *const *overrides, int override_count,
                      Error *error) {
    Cfg *cfg = path_has_extension(cfg_path, "json") ? network_json_read(cfg_path, error)
                                                    : cfg_read(cfg_path, error);
    if (cfg)
        cfg_normalize_case(cfg);
    return cfg ? network_create(cfg, overrides, override_count, error) : NULL;
}

bool network_check_training_keys(const Network *network, Error *error) {
    bool ok = keys_check_training(net_keys, &network->cfg->sections[0], error);
    for (int i = 0; ok && i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        ok = keys_check_training(layer->kind->keys, layer->section, error) &&
             keys_check_training(common_keys, layer->section, error);
    }
    return ok;
}

void network_free(Network *network) {
    if (!network)
        return;
    for (int i = 0; i < network->layer_count; i++) {
        Layer *layer = &network->layers[i];
        keys_free(layer->kind->keys, layer->settings);
        keys_free(common_keys, &layer->common);
        free(layer->settings);
        free(layer->inputs);
        free(network->origins[i].place);
        free(network->origins[i].device_place);
    }
    keys_free(net_keys, &network->settings);
    free(network->layers);
    free(network->parameter_values);
    once_set_free(network->messages_given);
    free(network->origins);
    cfg_free(network->cfg);
    free(network);
}
