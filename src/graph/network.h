// A cfg with its meaning: layers with explicit inputs, shapes and parameters.
#pragma once

#include <stdint.h>

#include "base/random.h"
#include "detect/head.h"
#include "graph/net_settings.h"
#include "graph/tensor.h"

typedef struct Graph Graph;
typedef struct Layer Layer;
typedef struct Network Network;
typedef struct Op Op;

enum { NETWORK_INPUT = -1, MAX_LAYER_PARAMETERS = 5, MAX_STREAMS = 16 };

#define BATCH_NORM_EPSILON 1e-5F

typedef enum {
    PARAMETER_WEIGHTS,
    PARAMETER_BIAS,
    PARAMETER_SCALE,
    PARAMETER_MEAN,
    PARAMETER_VARIANCE,
} ParameterRole;

// Values are [rows][taps][channels]: a convolution has a row for each filter, and a vector has one
// row and one tap.
typedef struct {
    ParameterRole role;
    int rows, taps, channels;
    float *values;                      // NULL until weights are loaded
    float initial_mean, initial_spread; // training starts from values uniform in mean +- spread
    bool is_flipped;                    // the weights file has a column for each row
} Parameter;

typedef enum {
    PRECISION_AUTO,
    PRECISION_FP32,
    PRECISION_TF32, // fp32 tensors; convolutions may round their operands
    PRECISION_FP16,
    PRECISION_BF16,
} Precision;

extern const char *const precision_names[]; // ends with NULL

// The keys that any layer takes.
typedef struct {
    int stream, wait_stream; // -1 if not set
    const char *device;
    Precision precision;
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
    int index;
    CommonSettings common;
    void *settings;
    int *inputs; // layer indices, or NETWORK_INPUT
    int input_count;
    Shape shape;
    Parameter parameters[MAX_LAYER_PARAMETERS]; // in the order of the weights file
    int parameter_count;
    double flops;     // for one picture
    const Head *head; // how to read boxes from this layer's input, or NULL
};

typedef struct {
    const void **items;
    int count;
} Topics;

struct Network {
    Cfg *cfg;
    NetSettings settings;
    Shape input;
    Layer *layers;
    int layer_count;
    float *parameter_values; // one block, which every Parameter points into
    uint64_t seen;           // pictures trained on
    Topics *told;
};

// Each override is "SECTION.KEY=VALUE", as --set takes it.
Network *network_load(const char *cfg_path, const char *const *overrides, int override_count,
                      Error *error);
// Takes the cfg over, also when it fails.
Network *network_create(Cfg *cfg, const char *const *overrides, int override_count, Error *error);
void network_free(Network *network);

// Fails on a bad value that only training reads, and warns of each key that nn trains without.
bool network_check_training_keys(const Network *network, Error *error);

// Works the shapes out again for another input size. After a failure the old size stands.
bool network_resize(Network *network, int width, int height, Error *error);

// True the first time only, so that the programs of one network do not repeat a message.
bool network_is_news(const Network *network, const void *topic);

Shape network_shape(const Network *network, int layer_index);
// NULL if the network has no detection head.
const Layer *network_last_head(const Network *network);
// The classes of the last detection head, or 0 if there is none.
int network_class_count(const Network *network);
// Those of a detector, or else one for each value of the output.
int network_output_classes(const Network *network);

size_t network_parameter_size(const Network *network);
// Whether any of layers `first` to `end` - 1 has one.
bool network_has_parameters(const Network *network, int first, int end);
// Gives every parameter its memory, uninitialised. A second call does nothing.
bool network_allocate_parameters(Network *network, Error *error);

static inline size_t parameter_size(const Parameter *parameter) {
    return (size_t)parameter->rows * parameter->taps * parameter->channels;
}

// The values that Darknet starts training from.
void parameter_initialize(Parameter *parameter, Random random);

// For `configure`: adds the layer that a key refers to, relatively or absolutely, as an input.
bool layer_add_input(Layer *layer, const char *key, int reference, Error *error);
void layer_add_parameter(Layer *layer, ParameterRole role, int rows, int taps, int channels);

#define LAYER_FAIL(error, layer, key, ...) CFG_FAIL(error, (layer)->section, key, __VA_ARGS__)
// For a fault that another width or height may cure. The message gains the nearest that do.
#define LAYER_FAIL_SHAPE(error, layer, key, ...)                                                   \
    CFG_FAIL_AS(error, ERROR_SHAPE, (layer)->section, key, __VA_ARGS__)
