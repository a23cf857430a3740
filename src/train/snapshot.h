// A run's last good state, kept in memory for a rollback.
#pragma once

#include "train/setup.h"
#include "train/state.h"

typedef struct {
    int iteration;
    uint64_t seen;
    RunState run_state;
    float *weights, *optimiser; // NULL until the first snapshot
} Snapshot;

// It leaves the live weights in the network.
bool snapshot_take(Snapshot *snapshot, const TrainingSetup *setup, const RunState *run_state,
                   Error *error);
// Replaces the setup's trainer with one that starts from the snapshot.
bool snapshot_restore(const Snapshot *snapshot, TrainingSetup *setup, Error *error);
void snapshot_free(Snapshot *snapshot);
