// The filter by class.
#pragma once

#include "cli/options.h"
#include "core/names.h"

// Whether each class is reported; to be freed. Each of `chosen` is a name, or names and numbers
// between commas. With none, it is every class that the names do not hide.
bool *choose_classes(const Names *names, TextList chosen, Error *error);
