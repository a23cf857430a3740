// The files that a run leaves in its folder, under Darknet's names, and starting from them.
#pragma once

#include "train/state.h"

typedef struct {
    const char *folder;
    const char *weights; // to start from, or NULL
    uint64_t seed;
    bool seed_is_given, resume, clear;
    bool is_recipe; // nn wrote the cfg, and a network that has weights starts from them
} StartOptions;

// FOLDER/STEM_SUFFIX, to be freed. The stem is the cfg's file name up to its first dot.
char *checkpoint_path(const char *folder, const Network *network, const char *suffix);

// Whether files could be written in the folder, once it is created. It creates nothing.
bool check_folder(const char *folder, Error *error);

// Darknet's initial values for every parameter.
bool network_initialize(Network *network, uint64_t seed, Error *error);

// Gives the network the weights and the `seen` to start from. `state` gets its run_state and, if an
// earlier run goes on, that run's optimiser.
bool checkpoint_start(Network *network, const StartOptions *options, TrainingState *state,
                      Error *error);

// The network's weights, as STEM_TAG.weights.
bool checkpoint_save_weights(const char *folder, const Network *network, const char *tag,
                             Error *error);
