// Matching a frame's detections to the tracks so far.
#pragma once

#include "core/detection.h"
#include "track/assignment.h"
#include "track/crossing.h"
#include "track/motion.h"

enum { TRACK_HISTORY = 4 };

typedef struct {
    int number; // NO_TRACK until it is confirmed
    Motion motion;
    Box history[TRACK_HISTORY]; // its last detections, the latest first
    int hits;
    int frames_since_seen; // 1 if it was in the frame before
    double time_seen;
    float evidence; // towards its confirmation
    int class_id;
    float class_lead; // of the votes for its class over those for others
    LineSide *sides;  // for each line
    int detection;    // in this frame, or UNMATCHED
} Track;

// Sets each track's `detection`, and `is_taken` for those. Boxes are in pixels. A detection at or
// below `threshold` can only continue a confirmed track.
void associate(Track *tracks, int track_count, const Detection *detections, int count,
               float threshold, bool *is_taken);
