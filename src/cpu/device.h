// The fast CPU back end has a device for each instruction set that the processor runs.
#pragma once

#include "runtime/device.h"

// Vector code on all threads, and oneDNN if the build has it.
Device *cpu_device(void);
// Rank 0 is cpu_device(), and the fastest. Returns NULL past the last.
Device *cpu_device_ranked(int rank);
