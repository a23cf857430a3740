// A trainer that has been shown to work: it fits the device at its largest size, with room left
// for validation.
#pragma once

#include "data/dataset.h"
#include "train/settings.h"
#include "train/trainer.h"

typedef struct {
    Network *network;
    Device *device;
    const Dataset *scored; // NULL for no validation
    ProgramOptions program;
    Ranks *ranks; // NULL for one
    uint64_t seed;

    // setup_build sets the rest.
    Trainer *trainer;
    Shape cfg_size, largest;
    int mini_batch, subdivisions; // of this rank
} TrainingSetup;

// The network's weights must be loaded. When memory is short it raises the subdivisions. The
// caller frees the trainer, also after a failure.
bool setup_build(TrainingSetup *setup, Error *error);

// The name of the score in the log.
const char *setup_score_name(const TrainingSetup *setup);
// Scores the weights that the network holds, from 0 to 1, as nn eval does.
bool setup_validate(const TrainingSetup *setup, float *score, Error *error);
