// All that the rest of nn sees of the CUDA back end.
#pragma once

#include "runtime/device.h"

// Fails with the reason if there is none.
bool gpu_count(int *count, Error *error);
Device *gpu_device(int index, Error *error);
