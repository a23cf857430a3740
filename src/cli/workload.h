// What a command that runs a network on its inputs chooses from their number.
#pragma once

#include "cli/model.h"

// The batch, unless --batch gives it, and the time that is worth spending on tuning.
ProgramOptions program_options_for(const Arguments *arguments, const Model *model,
                                   InputCount inputs);
// For the progress bar: 0 if it is not known.
long frame_total(InputCount inputs);
