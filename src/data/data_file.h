// What a command is given as DATA: Darknet's .data file, which names the parts of a data set, or
// an export. splits_read reads either.
#pragma once

#include "cfg/cfg.h"

// Fields have the names of their keys, and are NULL or 0 where a key is not set.
typedef struct {
    const char *train, *valid, *test, *difficult, *names, *labels, *map;
    const char *backup, *results, *eval;
    int classes, top, saveweights, savelast;

    const char *path;
    bool is_export; // a data.yaml, a COCO or CVAT file, or a folder: then no key is set
    bool in_folder; // a .data file that was found in the folder given, as in CVAT's YOLO archive
    const CfgSection *section; // for cfg_place and CFG_FAIL
    Cfg *text;
} DataFile;

DataFile *data_file_read(const char *path, Error *error);
void data_file_free(DataFile *data);

// The file of class names: `names`, or a classifier's `labels`. May be NULL.
const char *data_file_names(const DataFile *data);
