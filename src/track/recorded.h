// Detections that were recorded earlier, a frame at a time: nn's JSON Lines, or MOTChallenge's
// det.txt. The content decides which.
#pragma once

#include <cjson/cJSON.h>

#include "core/detection.h"
#include "core/names.h"

typedef struct {
    cJSON *record;    // as nn detect writes it; NULL at the end
    const char *file; // in the record
    bool has_failed;  // the record tells of an input that failed, and has no objects
    int number;       // from 0, or below 0 for a picture
    bool has_time;
    double time;
    bool has_gaps;      // frames without objects were left out before it
    Detection *objects; // in pixels, in the record's order
    int count;
} RecordedFrame;

typedef struct RecordedDetections RecordedDetections;

// The path - is standard input, whose records are answered as they come.
RecordedDetections *recorded_open(const char *path, Error *error);
void recorded_close(RecordedDetections *recorded);

// The frame lasts until the next call.
bool recorded_next(RecordedDetections *recorded, RecordedFrame *frame, Error *error);
// Of the classes so far.
const Names *recorded_names(const RecordedDetections *recorded);
