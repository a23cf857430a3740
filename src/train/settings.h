// What a cfg must have to train, and what in it would come to nothing.
#pragma once

#include "ops/network.h"

// Fails on what cannot be trained, and warns of what will not do what it seems to.
bool check_training_settings(const Network *network, Error *error);
// The mini-batch is known only once it has been fitted into memory.
void warn_of_lone_values(const Network *network, int mini_batch);

// What one iteration trains on.
int pictures_per_iteration(const Network *network);
