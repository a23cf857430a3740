#include "base/once_set.h"

#include "base/alloc.h"

bool once_set_add(OnceSet *set, const void *item) {
    for (int i = 0; i < set->count; i++)
        if (set->items[i] == item)
            return false;
    APPEND(set->items, set->count, item);
    return true;
}

void once_set_free(OnceSet *set) {
    free(set->items);
    free(set);
}
