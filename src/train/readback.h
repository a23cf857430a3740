// Copies a training program's weights and optimiser state to and from the host. Each function waits
// for the runs that have been queued.
#pragma once

#include "runtime/program.h"

// Copies the weights to the network. If one is not finite it fails, and copies none.
bool program_store_weights(Program *program, bool averaged, Error *error);

// The moments of the parameters that the program updates, one after another.
size_t program_moment_count(const Program *program);
bool program_get_moments(Program *program, float *moments, Error *error);
bool program_set_moments(Program *program, const float *moments, Error *error);
