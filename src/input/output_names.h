// Names for each input's files in an output folder. They mirror the tree and never collide.
#pragma once

#include "input/input_search.h"

typedef struct {
    char *working_folder;
    // NULL while the names below each operand tell all files apart. Else the deepest folder that
    // holds them all, from which names then start.
    char *common_folder;
    void *names, *stems; // search trees of those given out
} OutputNames;

OutputNames output_names_create(const FoundFiles *files);
void output_names_free(OutputNames *names);

// Sets the input's name and stem. `short_name` is NULL for a path that was not known at the start,
// whose name is its path from the working folder.
void output_names_assign(OutputNames *names, const char *short_name, Input *input);
