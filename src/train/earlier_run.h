// Keeps a run from harming another that uses, or has used, the same folder.
#pragma once

#include <stdio.h>

#include "train/run_files.h"

typedef struct {
    FILE *file; // NULL if it is not held
    char *path;
    const char *new_folder; // NULL if the folder was there before
} RunLock;

// Creates the folder, and fails while another process trains this network in it.
bool run_lock_take(RunLock *lock, const char *folder, const Network *network, Error *error);
// Also for one that is not held. It removes a new folder that has stayed empty.
void run_lock_release(RunLock *lock);

// Copies into FOLDER/earlier the weights that this run could replace: those that it starts from
// and, unless it continues the folder's run, that run's best and final ones and their cfg.
// The user's own files that have a run's names are copied too.
bool keep_earlier_weights(const RunFiles *files, bool continues, Error *error);
