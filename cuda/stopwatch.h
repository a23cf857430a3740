// Timing a kernel, to choose between several.
#pragma once

#include "gpu.h"

typedef bool (*Launcher)(Gpu *gpu, GpuStream *stream, const void *context, Error *error);

// The time of one launch on stream 0, among many in a row. It takes about a millisecond, or three
// launches if that is longer, and less for one that is clearly slower than `time_to_beat`.
bool gpu_time(Gpu *gpu, Launcher launch, const void *context, double time_to_beat, double *seconds,
              Error *error);
