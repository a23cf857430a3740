// What a training program has learned, on its way to and from the host. Each function waits for
// the runs that have been queued.
#pragma once

#include "runtime/program.h"

// Copies the weights to the network. If one is not finite it fails, and copies none.
bool learned_store_weights(Program *program, bool averaged, Error *error);

// The moments of the parameters that the program updates, one after another.
size_t learned_moment_count(const Program *program);
bool learned_get_moments(Program *program, float *moments, Error *error);
bool learned_set_moments(Program *program, const float *moments, Error *error);
