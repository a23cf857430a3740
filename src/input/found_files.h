// A sequence of files in about 20 bytes each: a path is stored as its change from the one before.
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *path;
    const char *problem; // why a folder or a list gave nothing, or NULL
    int name_start; // where the part below the operand's folder begins, or else the file's name
} FoundFile;

typedef struct {
    char *bytes;
    size_t size;
    int count;
    FILE *stream; // while files are being added
    char *last_path;
} FoundFiles;

// It must not move between these two.
void found_files_begin(FoundFiles *files);
void found_files_end(FoundFiles *files);
void found_files_add(FoundFiles *files, FoundFile file);

// Starts as zeros, before the first file. Free its `path`.
typedef struct {
    size_t offset;
    char *path;
} FileCursor;

// The file lasts until the cursor moves again.
bool found_files_next(const FoundFiles *files, FileCursor *cursor, FoundFile *file);
