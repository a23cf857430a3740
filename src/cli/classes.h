// Choosing and renaming classes.
#pragma once

#include "cli/options.h"
#include "core/names.h"

// Whether each class is reported; to be freed. Each of `chosen` is a name, or names and numbers
// between commas. With none, it is every class that the names do not hide.
bool *choose_classes(const Names *names, TextList chosen, Error *error);
// Each of `renames` is OLD=NEW, where OLD is as one of `chosen` above, by the names before any
// change.
bool rename_classes(Names *names, TextList renames, Error *error);
