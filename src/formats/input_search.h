// The files that operands stand for.
#pragma once

#include "formats/found_files.h"
#include "formats/inputs.h"

void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options);
