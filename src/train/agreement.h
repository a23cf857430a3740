// What ranks settle before they train together. Each function is a meeting.
#pragma once

#include "train/session.h"

// Fails if the batch does not divide, or if the ranks have different cfgs, options or data.
bool agree_on_job(const Network *network, const Device *device, const DataFile *data,
                  const Splits *splits, const SessionOptions *options, Error *error);
// Fails if they start from different weights or checkpoints.
bool agree_on_start(Ranks *ranks, const Network *network, const TrainingState *state, Error *error);

// As dataset_check_pictures, but each rank decodes only its share of the sound pictures.
void check_pictures_together(Ranks *ranks, Dataset *dataset, Faults *faults);
