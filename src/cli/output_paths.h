// What the files that a command line names as outputs may replace.
#pragma once

#include "cli/arguments.h"

// Fails if the command reads the file.
bool check_is_no_operand(const Arguments *arguments, const char *path, Error *error);
// Also fails if the file is part of a model or a data set.
bool check_may_replace(const Arguments *arguments, const char *path, Error *error);
// For an --out that takes results as text.
bool check_results_path(const Arguments *arguments, bool may_overwrite, Error *error);
