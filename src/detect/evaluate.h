// Running a detector over a data set and scoring it. Every mAP that nn gives comes from here.
#pragma once

#include "data/dataset.h"
#include "detect/detector.h"
#include "detect/picture_store.h"
#include "detect/score.h"
#include "input/frame.h"
#include "ranks/ranks.h"

typedef struct {
    DetectorOptions detector;
    ScoreOptions score;
    void (*progress)(int done); // may be NULL
    Ranks *ranks;               // unless NULL, the scores are of the pictures of them all
    bool tiles;                 // each picture is searched in overlapping tiles
    // From the network's classes to the data set's, or NO_MATCH. NULL if they are the same.
    const int *class_map;
    int class_count;       // of the data set, with a map
    PictureStore *store;   // may be NULL
    DecoderChoice decoder; // with a store, the CPU decodes
} EvaluationOptions;

typedef struct {
    Scores scores; // its outcomes number the pictures as the data set does
    bool clipped;  // boxes were clipped to the picture: by COCO's rules, or for an export
    // Pictures that could not be read, or on which the network overflowed. Their objects count as
    // missed.
    int failures;
    Error first_failure;
} Evaluation;

// Those of Darknet's `detector map`, or for a [detect] head of Ultralytics' `val`. A batch of 0 is
// chosen from the device and the data set.
EvaluationOptions evaluation_defaults(const Network *network, ProgramOptions program);

// Release it with scores_free.
bool evaluate(const Network *network, Device *device, const Dataset *dataset,
              const EvaluationOptions *options, Evaluation *evaluation, Error *error);
