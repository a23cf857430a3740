// The pictures, boxes and classes of an export, as the reader of each format gathers them.
#pragma once

#include "core/names.h"
#include "data/dataset.h"
#include "data/file_tree.h"
#include "data/split_names.h"

// The rank of a class that no list names. These follow the others, sorted by name.
#define UNLISTED INFINITY
// The name that LabelMe gives to regions that are not to be scored.
#define IGNORED_LABEL "__ignore__"

typedef struct {
    char *name;
    double rank;
    int id;        // in the order of discovery
    bool is_group; // it only stands for other classes, and is not expected to have objects
} ClassEntry;

typedef struct {
    char *root;    // the export's folder
    FileTree tree; // read on first use
    Dataset sets[SPLIT_UNNAMED + 1];
    ClassEntry **classes;
    int class_count;
    void *classes_by_name;
    Faults *faults;
} Collection;

typedef struct {
    Bounds bounds; // in pixels
    int class_id;  // from collection_class, or ANY_CLASS for an ignored region
    bool is_ignored;
    int line;
} Outline;

// One picture's entry in an annotation file.
typedef struct {
    const char *file;
    int line;
    const char *picture;  // its path
    double width, height; // that the file states; anything but a size stands for the picture's
    SplitKind split;      // if it is unnamed, the names of the folders decide
    Outline *outlines;
    int outline_count;
} Annotation;

const FileTree *collection_tree(Collection *collection);
// The split that a file's path below the root names: by its folders, or also by its own name.
SplitKind collection_folder_split(const Collection *collection, const char *path);
SplitKind collection_file_split(const Collection *collection, const char *path);

// Finds or adds the class. Classes end up in the order of their least ranks.
int collection_class(Collection *collection, const char *name, double rank);
// Adds a class even if another has its name, for formats that number them.
void collection_add_class(Collection *collection, const char *name);
// The list of names, such as classes.txt, that is nearest to the root, or none.
Names collection_read_names(Collection *collection, int most_depth);
// Adds the classes of such a list that lies in the root itself.
void collection_list_classes(Collection *collection);

// Adds the annotation for the picture that its file means by `written`, which must be there.
void collection_add_named(Collection *collection, Annotation *annotation, const char *written);
// For a file that labels one picture: the picture of its own name, or else the one that it names.
// To be freed; NULL after a fault.
char *collection_find_own_picture(Collection *collection, const Annotation *annotation,
                                  const char *written);
// Frees the annotation's outlines. One with no picture adds nothing.
void collection_add(Collection *collection, Annotation *annotation);
// Adds the pictures that lie among labelled ones and have no `extension` file, with no objects.
// Each gets a warning, unless `extension` is NULL.
void collection_add_unlabelled(Collection *collection, const char *extension);

// Sorts the classes, and gives the boxes their final numbers.
Names collection_finish_classes(Collection *collection);
void collection_free(Collection *collection);
