// Writes a run's weights and checkpoints from a copy, on a thread, while training goes on.
#pragma once

#include "base/pool.h"
#include "train/state.h"
#include "train/trainer.h"

// Which files to write. `last` stands for _last.state, _last.weights and any _ema.weights.
typedef struct {
    bool best, numbered, final, last;
} Saves;

typedef struct {
    const char *folder;
    Pool *pool;
    // Of the last checkpoint that has been written whole.
    int saved_iteration; // -1 if the folder holds none of this run
    double saving_seconds;
    bool has_best, has_final; // whether those in the folder are this run's
} CheckpointWriter;

CheckpointWriter checkpoint_writer_create(const char *folder);
void checkpoint_writer_free(CheckpointWriter *writer);

// The best, final or last weights of this run that are in the folder, as a suffix for
// checkpoint_path; or NULL. Those of an earlier run may lie there too.
const char *checkpoint_writer_usable_weights(const CheckpointWriter *writer);

// Waits for the save before it. The network must hold the trainer's delivered weights.
bool checkpoint_writer_start(CheckpointWriter *writer, Saves saves, Network *network,
                             Trainer *trainer, const RunState *run_state, Error *error);
// Each fails if the save in progress did. The first does not wait for it.
bool checkpoint_writer_poll(CheckpointWriter *writer, Error *error);
bool checkpoint_writer_finish(CheckpointWriter *writer, Error *error);
