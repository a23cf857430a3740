// Running a classifier over a data set, and counting what it gets right.
#pragma once

#include "data/dataset.h"
#include "ops/network.h"
#include "runtime/program.h"

typedef struct {
    int pictures;
    int first, among_top; // top-1 and top-k hits
} Hits;

typedef struct {
    Hits overall;
    Hits *classes; // to be freed
    // Pictures that could not be read, or on which the network overflowed. They count as wrong.
    int failures;
    Error first_failure;
} Accuracy;

typedef struct {
    ProgramOptions program; // a batch of 0 is chosen from the device and the data set
    int top;
    void (*progress)(int done); // may be NULL
} AccuracyOptions;

// The samples must have their classes.
bool measure_accuracy(const Network *network, Device *device, const Dataset *dataset,
                      const AccuracyOptions *options, Accuracy *accuracy, Error *error);

static inline double hit_rate(int hits, int pictures) {
    return pictures ? (double)hits / pictures : 0;
}
