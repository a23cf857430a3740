// The files below a folder, and a search among them by name.
#pragma once

#include <stddef.h>

#include "data/faults.h"

enum { MAX_TREE_FILES = 10000000, MAX_TREE_DEPTH = 32 };

// A file's name without its extension.
typedef struct {
    const char *path, *name;
    size_t length;
} Stem;

typedef struct {
    char **paths; // in the order of strcmp; each starts with the folder
    int count;
    Stem *by_stem;
} FileTree;

// Follows links. Leaves out hidden files, what macOS adds to archives, and nn's own run folders.
FileTree file_tree_read(const char *folder, Faults *faults);
void file_tree_free(FileTree *tree);

// The file with one of `extensions` that the file `near` means by `written`, whose folders and
// extension may be stale. NULL if there is none, or if two fit equally well: then *equal_match is
// one.
const char *file_tree_find(const FileTree *tree, const char *written, const char *extensions,
                           const char *near, const char **equal_match);
// The slashes in a path.
int path_depth(const char *path);
// Whether the picture lies where exports keep segmentation masks.
bool is_mask(const char *path);
