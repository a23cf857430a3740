// The recipe: a network to fine-tune, made from a pretrained detector and a data set. Every choice
// is a key of its cfg.
#pragma once

#include "data/splits.h"
#include "load/model.h"

// The stem of a recipe's files in the run folder.
#define RECIPE_STEM "model"

// Each is 0 if it was not given.
typedef struct {
    int epochs, size, batch;
} RunLength;

typedef struct {
    RunLength asked;
    TextList overrides; // as --set takes them; they have the last word
    const char *cfg_path;
    uint64_t seed;
    int ranks;
    bool on_gpu;
} RecipeOptions;

// The network has its weights to start from. The training pictures must have been checked. It
// resizes the pretrained network.
Network *recipe_create(const Model *pretrained, const Splits *splits, const RecipeOptions *options,
                       Error *error);

int iterations_for_epochs(int epochs, int pictures, int batch);
