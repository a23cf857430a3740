// All of a data set, from a .data file or an export, checked against itself and against a network.
#pragma once

#include "core/names.h"
#include "data/data_file.h"
#include "data/dataset.h"
#include "data/split_names.h"
#include "ops/network.h"

// An export always gives all of its splits, with their labels.
enum {
    SPLITS_TRAIN = 1,    // the train list, which must be there
    SPLITS_SCORED = 2,   // the valid list, or the train list if there is no other
    SPLITS_LABELS = 4,   // label files
    SPLITS_PICTURES = 8, // decodes those of the splits that are asked for
    SPLITS_ALL = SPLITS_TRAIN | SPLITS_SCORED | SPLITS_LABELS | SPLITS_PICTURES,
    SPLITS_TEST = 16,     // the test list, if there is one
    SPLITS_HOLD_OUT = 32, // a .data file with no valid list gives up a tenth, as an export does
    SPLITS_WHOLE = 64,    // nothing is held out
};

typedef struct {
    Names names; // one for each class
    Dataset train, valid, test;
    Faults faults;
    const char *format; // such as "COCO"
    bool held_out;      // `valid` is a tenth of what was given for training
    int group_class;    // one that only stands for the others and has no objects, or -1
} Splits;

// `network` may be NULL. Whatever is wrong becomes a fault. `data` must outlive the splits.
Splits splits_read(const DataFile *data, const Network *network, unsigned parts);
void splits_free(Splits *splits);

Dataset *splits_get(Splits *splits, SplitKind split);
// The list that SPLITS_SCORED read.
Dataset *splits_scored(Splits *splits);
