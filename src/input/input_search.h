// The files that operands stand for.
#pragma once

#include "input/found_files.h"
#include "input/inputs.h"

void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options);
