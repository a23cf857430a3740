// Matches the classes of two lists of names, such as a model's and a data set's.
#pragma once

#include "core/names.h"

enum { NO_MATCH = -1 };

// For each of `from`, its class in `to` or NO_MATCH; to be freed. Names match exactly, or else
// whatever their case and punctuation, and VOC's spellings match COCO's.
int *match_classes(const Names *from, const Names *to);
// For lists of one length: pairs those that are left in their order. Unless the names of one list
// are only numbers, a warning names the pairs, and `place`.
void pair_other_classes(int *matches, const Names *from, const Names *to, const char *place);
// Whether they are "0", "1" and so on.
bool names_are_numbers(const Names *names);
// Appends the names that `chosen` marks (all, if it is NULL), or the first few of them.
void append_names(Error *message, const Names *names, const bool *chosen);
