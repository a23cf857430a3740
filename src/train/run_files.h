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

// At the start of a run. A recipe's first weights are saved too, so that its cfg can be run again.
bool run_files_write(const RunFiles *files, Error *error);
// These two are for the end of a detector's run.
bool run_files_add_result(const RunFiles *files, const RunResult *result, Error *error);
bool run_files_write_report(const RunFiles *files, int best_iteration, const Scores *scores,
                            const RunLog *log, Error *error);
