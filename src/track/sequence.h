// Tracking over many inputs. Each video is a sequence of its own, and so are the pictures of one
// folder that follow each other.
#pragma once

#include "core/names.h"
#include "track/tracker.h"

// It starts as zeros, but for the first three fields.
typedef struct {
    TrackerOptions options;
    double frame_rate;  // for frames that have no time
    const Names *names; // for the note of each sequence's counts
    int sequences;      // that have begun
    char *name;
    Tracker *tracker;
    int position; // of the last frame, from 0
} Sequences;

typedef struct {
    const char *file;
    int number; // below 0 for a picture
    bool has_time;
    double time;
    bool has_gaps; // frames without objects were left out before it
} FramePlace;

// The boxes are in pixels. Free the result.
FrameTracks sequences_add(Sequences *sequences, FramePlace place, const Detection *objects,
                          int count);
// Ends the last sequence.
void sequences_finish(Sequences *sequences);
