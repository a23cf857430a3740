// Signs that a run has failed although its loss is finite.
#pragma once

#include "train/checkpoint.h"

// Fails if the weights that give a head's logits have exploded. The yolo loss is bounded and batch
// norm hides the growth, so such a run goes on at a plausible loss and finds nothing.
bool check_head_weights(const Network *network, Error *error);

// Warns if the best validation found next to nothing, and says what to try. It fails instead if the
// run was long enough to have learned, or has rolled back.
bool check_something_was_learned(const Network *network, const RunState *run_state, int iterations,
                                 const StartOptions *start, Error *error);
