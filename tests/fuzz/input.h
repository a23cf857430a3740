// What the libFuzzer targets share.
#pragma once

#include "ops/network.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The path of a file in memory that holds the bytes, until the next call.
const char *file_holding(const void *data, size_t size);

// Takes the cfg over, and puts it through the compiler. NULL is allowed.
void compile_cfg(Cfg *cfg);
