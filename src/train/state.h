// The .state file: all that a run continues from. It holds the weights too, so that one rename
// replaces a whole checkpoint.
#pragma once

#include "ops/network.h"

// Where a run stands, besides its weights and optimiser. It is stored as it is.
typedef struct {
    uint64_t seed;
    float average_loss; // 0 before the first iteration
    float best_score;
    int32_t best_iteration;    // 0 before the first validation
    int32_t stale_validations; // since the best
    uint64_t rollbacks;        // each has lowered the learning rate. Version 1 lacks it
} RunState;

typedef struct {
    RunState run_state;
    uint64_t seen;
    const float *weights, *optimiser; // they point into `bytes`
    size_t optimiser_count;
    char *bytes; // to be freed
} TrainingState;

// Takes the weights and `seen` from the network.
bool state_write(const char *path, const Network *network, const RunState *run_state,
                 const float *optimiser, size_t optimiser_count, Error *error);
// Fails if the file is damaged, is of a later version, or has other weights than the cfg needs.
bool state_read(TrainingState *state, const char *path, const Network *network, Error *error);

// The network's parameters must be allocated.
void state_restore_weights(const TrainingState *state, Network *network);
bool state_has_weights_of(const TrainingState *state, const Network *network);
