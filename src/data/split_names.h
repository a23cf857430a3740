// The splits of a data set, and the words that tools use for them.
#pragma once

#include <stddef.h>

typedef enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_UNNAMED } SplitKind;

// "train", "valid" and "test", then NULL.
extern const char *const split_names[];

// The split of a whole word such as "Validation" or "val2017".
SplitKind split_of_word(const char *word, size_t length);
// The split of the last such word in a text, as in "annotations/instances_val2017.json".
SplitKind split_in_text(const char *text, size_t length);
