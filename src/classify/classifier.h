// Running a classifier on pictures, each scaled and cropped to its centre as Darknet does.
#pragma once

#include "ops/network.h"
#include "runtime/feed.h"

typedef struct Classifier Classifier;

typedef struct {
    int class_id;
    float confidence;
} ClassScore;

// The network must outlive the classifier. With `batch_may_shrink`, a lack of memory halves the
// batch.
Classifier *classifier_create(const Network *network, Device *device, const ProgramOptions *options,
                              bool batch_may_shrink, Error *error);
void classifier_free(Classifier *classifier);

Program *classifier_program(const Classifier *classifier);
int classifier_batch(const Classifier *classifier);

// Takes 1 to classifier_batch pictures, and waits for the results.
bool classifier_run(Classifier *classifier, const Image *images, int count, Error *error);
bool classifier_run_pictures(Classifier *classifier, const Picture *pictures, int count,
                             Error *error);
// Every class of one picture of the last run, the likeliest first. They last until the next call.
// Fails if the network overflowed.
const ClassScore *classifier_scores(Classifier *classifier, int picture, Error *error);
