// Opens a model from any source: a network with its weights, its class names, and its devices.
#pragma once

#include "core/lists.h"
#include "core/names.h"
#include "load/devices.h"
#include "model/compile.h"
#include "model/lower.h"

enum { MAX_BATCH = 4096, MAX_THREADS = 1024 };

typedef struct {
    const char *path;    // a cfg or JSON network, an ONNX file or a run folder; NULL: built-in
    const char *weights; // for a cfg or JSON network; may be NULL
} ModelSource;

typedef struct {
    ModelSource source;
    TextList overrides;  // "SECTION.KEY=VALUE", as --set takes them
    const char *devices; // as --device takes them; NULL opens none
    bool takes_several_devices;
    bool needs_names;
    const char *names; // a file that replaces the model's own names; may be NULL
    // A source without weights gets seeded random ones, unless this is set.
    bool skips_random_weights;
    // The size of the job, if it is known. "auto" takes the CPU for one that would end before a GPU
    // had started.
    double frames;
} ModelRequest;

typedef struct {
    Network *network;
    Names names;
    bool source_has_weights;
    Device *devices[MAX_DEVICES];
    int device_count;
} Model;

// After a failure there is nothing to free.
bool model_open(Model *model, const ModelRequest *request, Error *error);
void model_free(Model *model);

// A cfg or JSON network with the overrides applied, and no weights.
Network *load_cfg_network(const char *path, TextList overrides, Error *error);
// For one picture.
double network_flops(const Network *network);
