// The files that let a run folder stand alone: the cfg as trained, the class names,
// run.json and the report.
#pragma once

#include "data/splits.h"
#include "detect/score.h"
#include "load/run_folder.h"
#include "train/checkpoint.h"
#include "train/run_log.h"

typedef struct {
    const StartOptions *start;
    const Network *network;
    const Names *names;
    const Dataset *scored; // NULL without validation
} RunFiles;

// Whether the folder holds a cfg or names that differ from those that this run will write.
bool run_files_replace_other_model(const RunFiles *files);
// At the start of a run. A recipe's first weights are saved too, so that its cfg can be run again.
bool run_files_write_model(const RunFiles *files, Error *error);
// `weights_suffix` is as checkpoint_path takes it, or NULL.
bool run_files_write_manifest(const RunFiles *files, const char *weights_suffix,
                              const RunResult *result, Error *error);
// At the end of a detector's run.
bool run_files_write_report(const RunFiles *files, int best_iteration, const Scores *scores,
                            const RunLog *log, Error *error);
