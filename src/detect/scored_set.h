// The pictures that a model is scored on, and how its classes meet theirs.
#pragma once

#include "data/splits.h"

// After the values of SplitKind: every picture of every split.
enum { ALL_SPLITS = SPLIT_UNNAMED };

typedef struct {
    const DataFile *data;
    int split;        // a SplitKind, or ALL_SPLITS
    const char *coco; // a file whose labels replace the set's; may be NULL
    const Network *network;
    const Names *model_names;
    bool by_number; // the set numbers its classes as the model does, whatever their names
} ScoredSetRequest;

typedef struct {
    Splits splits;
    Dataset *dataset;
    const Names *names; // of the classes that are scored
    int *class_map;     // from the model's classes to those, or NO_MATCH; NULL if they are the same
} ScoredSet;

// It must not be moved, and is to be freed even on failure.
bool scored_set_open(ScoredSet *set, const ScoredSetRequest *request, Error *error);
void scored_set_free(ScoredSet *set);
