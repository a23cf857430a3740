// The layers of the network that is being imported, before they are a cfg.
#pragma once

#include "onnx/import/value.h"
#include "ops/activation.h"

typedef struct Draft Draft;

typedef struct {
    Draft *layer;
    int index;
    int row, column; // within a block of `step` pixels a side
} Channel;

// Any choice of earlier layers' channels. A step above 1 takes one pixel of each block, as YOLOX's
// Focus does; only a convolution can read that.
typedef struct Feature {
    Channel *channels;
    int count, step;
} Feature;

// A key whose value is a list of layers.
typedef struct {
    const char *key;
    Feature **features;
    Draft **layers; // once routes are made
    int count;
} Reference;

typedef struct {
    Draft *layer;
    int first, end;
} ChannelRange;

enum { MAX_REFERENCES = 6 };

struct Draft {
    const char *section; // NULL for the input
    const char *keys;    // "key=value" lines
    const char *label;   // may be NULL
    Shape shape;
    Feature *input; // to be the previous layer; may be NULL
    Reference references[MAX_REFERENCES];
    int reference_count;
    bool groups_filters; // its sources are best stored in the order that it lists their channels
    bool has_activation;
    Activation activation;

    // Filter f is `weights`[f] times scale[f], and its bias is shift[f].
    Value *weights;
    float *scale, *shift;
    bool only_scales;
    const Feature *taps; // if set, where each of the file's input channels lies in `input`
    int size, offset[2]; // the side of the window, and where the file's window lies in it
    int *position;       // if set, the channel that each filter is stored as
    bool filters_may_move;

    ChannelRange *ranges; // of a route
    int range_count;
    int readers;
    Draft *merged_into;
    bool needs_name;
    const char *name;
    int index; // in the cfg
};

typedef struct {
    Import *import;
    Draft *input;
    Draft **layers;
    int count;
    Feature *output; // of a network without a head
} Plan;

void plan_start(Plan *plan, Import *import, Shape input);
void plan_free(Plan *plan);

Draft *plan_add(Plan *plan, const char *section, Shape shape, Feature *input);
void draft_add_keys(Plan *plan, Draft *draft, const char *format, ...) PRINTF_LIKE(3);
// The features are copied.
void draft_refer(Plan *plan, Draft *draft, const char *key, Feature *const *features, int count);
// Gives it a scale of 1 and a shift of 0 for each channel, and an activation.
void draft_set_weights(Plan *plan, Draft *draft, Value *weights);

// The channels are yet to be set.
Feature *feature_create(Plan *plan, int count);
Feature *feature_of_layer(Plan *plan, Draft *layer);
// The size of its pixels' grid, with its number of channels.
Shape feature_shape(const Feature *feature);

// Merges activations and scalings into the layers before them, orders filters, and adds routes.
void plan_finish(Plan *plan);
// `net_lines` are the keys of [net]. NULL after a failure.
Cfg *plan_cfg(Plan *plan, const char *net_lines);
void plan_write_weights(Plan *plan, Network *network);
