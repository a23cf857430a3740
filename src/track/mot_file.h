// MOTChallenge's det.txt: frame, id, left, top, width, height and confidence on each line.
#pragma once

#include "base/error.h"

typedef struct {
    int frame; // as written: from 1
    int line;
    double box[4], confidence;
} MotRow;

typedef struct {
    MotRow *items;
    int count;
} MotRows;

// Adds the line's row, if it has one. It edits the line.
bool mot_add_line(MotRows *rows, char *line, int line_number, Error *error);
// By frame, and within one as written.
void mot_sort(MotRows *rows);
