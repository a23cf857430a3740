// The files that operands stand for.
#pragma once

#include "formats/inputs.h"

typedef struct {
    char *path, *problem;
    int name_start; // where the part below the operand's folder begins, or else the file's name
} FoundFile;

typedef struct {
    FoundFile *items;
    int count;
} FoundFiles;

void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options);
