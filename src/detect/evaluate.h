// Running a detector over a data set and scoring it. Every mAP that nn gives comes from here.
#pragma once

#include "data/dataset.h"
#include "detect/detector.h"
#include "detect/score.h"
#include "ranks/ranks.h"

typedef struct {
    DetectorOptions detector;
    ScoreOptions score;         // with `coco`, boxes are clipped to the picture
    void (*progress)(int done); // may be NULL
    Ranks *ranks;               // unless NULL, the scores are of the pictures of them all
} EvaluationOptions;

typedef struct {
    Scores scores;
    // Pictures that could not be read, or on which the network overflowed. Their objects count as
    // missed.
    int failures;
    Error first_failure;
} Evaluation;

// Those of Darknet's `detector map`. A batch of 0 is chosen from the device and the data set.
EvaluationOptions evaluation_defaults(const Network *network, ProgramOptions program);

// Release it with scores_free.
bool evaluate(const Network *network, Device *device, const Dataset *dataset,
              const EvaluationOptions *options, Evaluation *evaluation, Error *error);
