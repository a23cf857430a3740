// All that a .data file names, read and checked against itself and against a network.
#pragma once

#include "core/names.h"
#include "data/data_file.h"
#include "data/dataset.h"
#include "ops/network.h"

enum {
    SPLITS_TRAIN = 1,    // the train list, which must be there
    SPLITS_SCORED = 2,   // the valid list, or the train list if there is no other
    SPLITS_LABELS = 4,   // label files
    SPLITS_PICTURES = 8, // decodes them all
    SPLITS_ALL = SPLITS_TRAIN | SPLITS_SCORED | SPLITS_LABELS | SPLITS_PICTURES,
};

typedef struct {
    Names names; // one for each class
    Dataset train, valid;
    Faults faults;
} Splits;

// `network` may be NULL. Whatever is wrong becomes a fault. `data` must outlive the splits.
Splits splits_read(const DataFile *data, const Network *network, unsigned parts);
void splits_free(Splits *splits);

// The list that SPLITS_SCORED read.
Dataset *splits_scored(Splits *splits);
