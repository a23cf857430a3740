// From a network to a program that runs it.
#pragma once

#include "model/network.h"
#include "runtime/program.h"

// Lowers, compiles and binds the network for inference. Its weights must be loaded, and it must
// outlive the program. A lack of memory fails with ERROR_MEMORY.
Program *program_compile(const Network *network, Device *device, const ProgramOptions *options,
                         Error *error);
// The same. With `batch_may_shrink` a lack of memory halves the batch, and else the error says to.
Program *program_compile_to_fit(const Network *network, Device *device,
                                const ProgramOptions *options, bool batch_may_shrink, Error *error);
