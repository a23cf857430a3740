// The outputs of the layers that a program was asked to keep.
#pragma once

#include "runtime/program.h"

// Saves them for the first `count` pictures of the last run, as FOLDER/STEM.LAYER.npy.
bool save_kept_layers(Program *program, const char *folder, const char *const *stems, int count,
                      Error *error);
