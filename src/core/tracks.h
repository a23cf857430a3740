// What tracking adds to a frame's objects.
#pragma once

#include <math.h>
#include <stdbool.h>

enum { NO_TRACK = 0 };

// A line that objects are counted across, in pixels.
typedef struct {
    float x1, y1, x2, y2;
} Line;

typedef struct {
    Line *items;
    int count;
} Lines;

// A steep line is crossed to the left or the right, and any other up or down.
static inline bool line_is_steep(const Line *line) {
    return fabsf(line->y2 - line->y1) >= fabsf(line->x2 - line->x1);
}

typedef enum { TOWARDS_LEFT_OR_TOP, TOWARDS_RIGHT_OR_BOTTOM } Direction;

typedef struct {
    int line, track, class_id;
    Direction direction;
} Crossing;

typedef struct {
    int line, class_id;
    long totals[2]; // by Direction
} LineCount;

typedef struct {
    int *numbers;        // for each object, from 1, or NO_TRACK. NULL if nothing is tracked
    int position;        // of the frame in its sequence, from 0
    Lines lines;         // not owned
    Crossing *crossings; // in this frame
    int crossing_count;
    LineCount *counts; // since the sequence began
    int count_count;
} FrameTracks;

static inline int track_number(const FrameTracks *tracks, int object) {
    return tracks->numbers ? tracks->numbers[object] : NO_TRACK;
}

void frame_tracks_free(FrameTracks *tracks);
const char *direction_name(const Line *line, Direction direction);
