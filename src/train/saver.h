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
} Saver;

Saver saver_create(const char *folder);
void saver_free(Saver *saver);

// Waits for the save before it. The network must hold the trainer's weights.
bool saver_start(Saver *saver, Saves saves, Network *network, Trainer *trainer,
                 const RunState *run_state, Error *error);
// Each fails if the save in progress did. The first does not wait for it.
bool saver_poll(Saver *saver, Error *error);
bool saver_finish(Saver *saver, Error *error);
