// A run folder's run.json, which names the files of its model relative to the folder.
#pragma once

#include "load/model.h"

// The scores of a finished run's best weights on the validation pictures.
typedef struct {
    bool is_known;
    double ap50, ap, best_f1, best_thresh;
} RunResult;

typedef struct {
    const char *cfg, *names;
    const char *weights; // NULL until the run has saved some
    RunResult result;
} RunManifest;

bool run_manifest_write(const RunManifest *manifest, const char *folder, Error *error);

// Sets the model's network, weights and names.
bool run_folder_read(Model *model, const char *folder, TextList overrides, Error *error);
