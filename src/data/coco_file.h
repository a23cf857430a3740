// What nn uses of a COCO annotation file, such as instances_val2017.json.
#pragma once

#include "data/truths.h"

// Most tools number their ids, and some name them.
typedef struct {
    double number;
    char *text; // NULL for a number
} CocoId;

typedef struct {
    CocoId image, category;
    int category_index;
    Bounds bounds; // in pixels
    bool is_crowd;
    int line;
} CocoObject;

// An item of "images" or of "categories".
typedef struct {
    CocoId id;
    char *name;
    int line;
    double width, height; // of an image; NaN if they are not given
    CocoObject *objects;  // of an image, in the file's order
    int object_count;
    char *supercategory; // of a category; may be NULL
} CocoEntry;

typedef struct {
    CocoEntry *entries; // by rising id
    int count;
} CocoTable;

typedef struct {
    CocoTable images, categories;
    CocoObject *objects;
    int object_count;
} CocoFile;

// An object with no "bbox" gets the box of its polygons. The file is to be freed even on failure.
bool coco_file_read(CocoFile *file, const char *path, Error *error);
void coco_file_free(CocoFile *file);
