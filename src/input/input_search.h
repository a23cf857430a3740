// The files that operands stand for.
#pragma once

#include "input/inputs.h"

typedef struct {
    char *path;
    char *problem;  // why a folder or a list gave nothing, or NULL
    int name_start; // where the part below the operand's folder begins, or else the file's name
    bool is_video;
    bool is_stream; // a URL or a camera that was typed on the command line
} FoundFile;

typedef struct {
    FoundFile *items;
    int count;
} FoundFiles;

void found_files_free(FoundFiles *found);

// Appends them.
void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options);
