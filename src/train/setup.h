// A trainer that has been shown to work: it fits the device at its largest size, with room left
// for validation.
#pragma once

#include "detect/evaluate.h"
#include "train/settings.h"
#include "train/trainer.h"

typedef struct {
    Network *network;
    Device *device;
    const Dataset *scored; // NULL for no validation
    ProgramOptions program;
    Ranks *ranks; // NULL for one
    uint64_t seed;
    int rollbacks;

    // setup_build sets the rest.
    Trainer *trainer;
    PictureStore *validation_pictures; // of this rank's share
    Shape cfg_size, largest;
    int mini_batch, subdivisions; // of this rank
} TrainingSetup;

// The network's weights must be loaded. When memory is short it raises the subdivisions. Free
// the setup after a failure too.
bool setup_build(TrainingSetup *setup, Error *error);
void setup_free(TrainingSetup *setup);

// The name of the score in the log.
const char *setup_score_name(const TrainingSetup *setup);

// Each from 0 to 1.
typedef struct {
    float score;    // AP50, or top-1 accuracy
    float ap;       // COCO's; NaN for a classifier
    float fitness;  // what best_by chooses the best weights by
    Scores details; // of a detector, for scores_free
} Validation;

// Scores the weights that the network holds, as nn eval does.
bool setup_validate(const TrainingSetup *setup, Validation *validation, Error *error);
