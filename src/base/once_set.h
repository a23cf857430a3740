// A set of addresses, for giving each warning only once.
#pragma once

#include <stdbool.h>

typedef struct {
    const void **items;
    int count;
} OnceSet;

// True if the item was not in the set before.
bool once_set_add(OnceSet *set, const void *item);
void once_set_free(OnceSet *set);
