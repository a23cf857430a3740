// Checks that all ranks train the same job. Each function is a collective: every rank calls it.
#pragma once

#include "train/session.h"

// Fails if the batch does not divide, or if the ranks have different cfgs, options or data.
bool check_ranks_share_job(const Network *network, const Device *device, const DataFile *data,
                           const Splits *splits, const SessionOptions *options, Error *error);
// Fails if they start from different weights or checkpoints.
bool check_ranks_share_start(Ranks *ranks, const Network *network, const TrainingState *state,
                             Error *error);

// As dataset_check_pictures, but each rank decodes only its share of the sound pictures.
void check_pictures_together(Ranks *ranks, Dataset *dataset, Faults *faults);

// Gives every rank's network the weights of rank 0's. `ranks` may be NULL.
void share_first_ranks_weights(Ranks *ranks, Network *network);
