// Chooses the batch size and the amount of autotuning from the size of a job.
#pragma once

#include "load/model.h"

typedef struct {
    double frames;
    bool is_open_ended; // more may come, and each answer may be awaited
} Workload;

// Sets the expected pictures, and the batch if it is 0.
ProgramOptions program_options_for_workload(ProgramOptions options, const Model *model,
                                            Workload workload);
