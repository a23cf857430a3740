// Transfer learning: fits a pretrained detector's heads to a data set, and carries its weights
// over.
#pragma once

#include "data/splits.h"
#include "load/model.h"

typedef struct {
    const Model *pretrained;
    const Splits *splits;
    int size; // of the new network's input
    uint64_t seed;
} Transfer;

// Edits a copy of the pretrained cfg. The layers keep their numbers.
bool transfer_fit_cfg(const Transfer *transfer, Cfg *cfg, Error *error);
// Gives the network of that cfg every weight that still fits, and initial values for the rest.
bool transfer_weights(const Transfer *transfer, Network *network, Error *error);
