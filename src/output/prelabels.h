// Detections as a labelled set, for a labelling tool to import and for nn to read back.
#pragma once

#include "core/names.h"
#include "detect/pipeline.h"

typedef struct {
    const char *path; // a .json file for COCO, or else a folder for YOLO
    const Names *names;
    const bool *shown; // by class. Those shown are numbered anew, and equal names become one class
    bool overwrite;
} PrelabelOptions;

typedef struct Prelabels Prelabels;

// Labels that are there may have been corrected, so they stay unless `overwrite` is set.
Prelabels *prelabels_open(const PrelabelOptions *options, Error *error);
// The frame needs its input's stem, and a video's frame its colour. One that failed is left out.
bool prelabels_add(Prelabels *prelabels, const FrameResult *result, Error *error);
// Writes the COCO file, or the files that describe the folder.
bool prelabels_finish(Prelabels *prelabels, Error *error);
void prelabels_free(Prelabels *prelabels);
