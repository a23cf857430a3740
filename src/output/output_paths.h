// What the files that a command line names as outputs may replace.
#pragma once

#include "base/error.h"
#include "core/lists.h"

// Fails if the file is one of the inputs.
bool check_is_no_input(TextList inputs, const char *path, Error *error);
// Also fails if the file is part of a model or a data set.
bool check_may_replace(TextList inputs, const char *path, Error *error);
