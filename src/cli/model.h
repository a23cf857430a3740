// What most commands start from: a network with its weights, its class names, and a device.
#pragma once

#include "cli/arguments.h"
#include "core/names.h"
#include "model/compile.h"
#include "model/devices.h"
#include "model/lower.h"

enum { WEIGHTS_SEED = 1 };

typedef struct {
    const char *cfg;     // NULL for the built-in model
    const char *weights; // NULL for seeded random ones
    const char *names;   // a data set's, or NULL; --names goes first
    bool needs_names, takes_several_devices;
    // Runs once the files are read, while the devices may still be opening. May be NULL.
    void (*meanwhile)(void *context);
    void *context;
} ModelRequest;

typedef struct {
    Network *network;
    Names names;
    Device *devices[MAX_DEVICES];
    int device_count;
} Model;

// Opens the devices while it reads the files. After a failure there is nothing to free.
bool model_load(Model *model, const Arguments *arguments, ModelRequest request, Error *error);
void model_free(Model *model);

// The cfg with --set applied, and no weights.
Network *load_network(const Arguments *arguments, const char *cfg, Error *error);
// For one picture.
double network_flops(const Network *network);
