// A cfg with its meaning: layers with explicit inputs, shapes and parameters.
#pragma once

#include <stdint.h>

#include "core/parameter.h"
#include "core/tensor.h"
#include "graph/graph.h"
#include "ops/head.h"
#include "ops/net_settings.h"

typedef struct Layer Layer;

enum { NETWORK_INPUT = -1, MAX_LAYER_PARAMETERS = 5 };

#define BATCH_NORM_EPSILON 1e-5F

// The keys that any layer takes.
typedef struct {
    const char *name;        // may be NULL
    int stream, wait_stream; // -1 if not set
    const char *device;
    Precision precision;
    FloatList int8_range;
    int dontload, dontloadscales;
    int stopbackward, onlyforward, dont_update, burnin_update, train_only_bn;
    float learning_rate, clip;
} CommonSettings;

extern const Key common_keys[];

// What a section's name stands for. ops/layers.c has the table.
typedef struct {
    const char *name, *alias;
    const Key *keys;
    size_t settings_size;
    // Works out the layer's inputs, shape and parameters from its settings. On entry the previous
    // layer is its input and has given it its shape. It runs again whenever the network's size
    // changes, so it must not allocate. NULL keeps what it would be given.
    bool (*configure)(Layer *layer, const Network *network, Error *error);
    // Adds the layer's nodes to the graph and returns its output. NULL adds one node of `op`, which
    // reads the layer's inputs and then its parameters.
    Tensor (*lower)(Graph *graph, const Layer *layer, const Tensor *inputs);
    const Op *op;
} LayerKind;

struct Layer {
    const LayerKind *kind;
    const CfgSection *section;
    const Network *network;
    const Origin *origin; // for its nodes
    int index;
    CommonSettings common;
    void *settings;
    int *inputs; // layer indices, or NETWORK_INPUT
    int input_count;
    Shape shape;
    Parameter parameters[MAX_LAYER_PARAMETERS]; // in the order of the weights file
    int parameter_count;
    double flops;     // for one picture
    const Head *head; // how to read boxes from this layer's inputs, or NULL
};

struct Network {
    Cfg *cfg;
    NetSettings settings;
    Preprocessing preprocessing;
    Shape input;
    Layer *layers;
    int layer_count;
    float *parameter_values; // one block, which every Parameter points into
    uint64_t seen;           // pictures trained on
    OnceSet *messages_given; // so that the programs of one network do not repeat a message
    Origin *origins;         // one for each layer
};

Shape network_shape(const Network *network, int layer_index);
// NULL if the network has no detection head.
const Layer *network_last_head(const Network *network);
// The classes of the last detection head, or 0 if there is none.
int network_class_count(const Network *network);
// Those of a detector, or else one for each value of the output.
int network_output_classes(const Network *network);

// The overlap for NMS where the user gives none.
float network_nms_threshold(const Network *network);

// The most boxes that a picture may have: the last head's `max`. It is 0 for a classifier.
int network_box_limit(const Network *network);
// How many layers, from the first on, stopbackward=1 holds still.
int network_frozen_layers(const Network *network);

size_t network_parameter_size(const Network *network);
// Whether any of layers `first` to `end` - 1 has one.
bool network_has_parameters(const Network *network, int first, int end);
// Gives every parameter its memory, uninitialised. A second call does nothing.
bool network_allocate_parameters(Network *network, Error *error);

// The number of the layer that one of this layer's keys refers to, or NETWORK_INPUT.
int layer_referred_to(const Layer *layer, const LayerReference *reference);
// For `configure`: adds that layer as an input. Only the second takes a reference with a slice.
bool layer_add_input(Layer *layer, const char *key, const LayerReference *reference, Error *error);
bool layer_add_sliced_input(Layer *layer, const char *key, const LayerReference *reference,
                            Error *error);
// NULL if the layer has none.
const Parameter *layer_parameter(const Layer *layer, ParameterRole role);
void layer_add_parameter(Layer *layer, ParameterRole role, int rows, int taps, int channels);

#define LAYER_FAIL(error, layer, key, ...) CFG_FAIL(error, (layer)->section, key, __VA_ARGS__)
// For a fault that another width or height may cure. The message gains the nearest that do.
#define LAYER_FAIL_SHAPE(error, layer, key, ...)                                                   \
    CFG_FAIL_AS(error, ERROR_SHAPE, (layer)->section, key, __VA_ARGS__)
