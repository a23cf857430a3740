// Gives the objects of a sequence of frames lasting numbers, and counts those that cross lines.
// A frame's result depends only on the frames before it.
#pragma once

#include "core/detection.h"
#include "core/tracks.h"

// Detections down to this confidence can continue a track.
#define LOWEST_TRACKED_CONFIDENCE 0.1F
#define DEFAULT_FRAME_RATE 30

enum { MAX_TRACKED_OBJECTS = 10000 }; // in a frame; those after them get no number

typedef struct {
    float threshold; // the confidence that a detection must exceed to start a track
    Lines lines;     // must outlive the tracker and its results
} TrackerOptions;

typedef struct Tracker Tracker;

Tracker *tracker_create(const TrackerOptions *options);
void tracker_free(Tracker *tracker);

// Takes the next frame, with its time in seconds and its boxes in pixels. Free the result.
FrameTracks tracker_update(Tracker *tracker, double time, const Detection *objects, int count);
// Passes over frames that have no objects.
void tracker_skip(Tracker *tracker, int frames);
// The crossings so far, by line and class.
const LineCount *tracker_counts(const Tracker *tracker, int *count);

// A low-scoring object is reported only where it continues a track.
static inline bool is_reported(const TrackerOptions *options, float confidence, int number) {
    return confidence > options->threshold || number != NO_TRACK;
}
