// Tracks and counts as text.
#pragma once

#include <stdio.h>

#include "core/names.h"
#include "track/recorded.h"
#include "track/sequence.h"

// A line of MOTChallenge's format. `box` is left, top, width and height.
void print_mot_line(FILE *stream, const FrameTracks *tracks, int index, const double box[4],
                    float confidence);
// The members "crossings" and "counts" of a JSON record, each after a comma, if there are lines.
void print_json_counts(FILE *stream, const FrameTracks *tracks, const Names *names);
// An indented line for each crossing.
void print_text_crossings(FILE *stream, const FrameTracks *tracks, const Names *names);
// MOTChallenge's format has no place for the name of a sequence.
bool check_one_sequence(const Sequences *sequences, Error *error);

// Tracks all that was recorded, and prints it as JSON Lines or in MOTChallenge's format.
bool print_recorded_tracks(FILE *stream, RecordedDetections *recorded, Sequences *sequences,
                           bool as_mot, Error *error);
