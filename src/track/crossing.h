// Whether an object crosses a line. It has crossed once its centre is clear of the line on the
// other side, so an object that hovers on the line counts once at most.
#pragma once

#include "core/box.h"
#include "core/tracks.h"

// One object's place at one line. It starts as zeros.
typedef struct {
    bool has_side;
    Direction side;      // where it was last clear of the line
    bool passed_between; // its centre last changed sides between the line's ends, not around them
} LineSide;

// The object has moved from one box to the next. True if that completes a crossing, whose
// direction is then the new side.
bool line_side_update(LineSide *state, const Line *line, Box from, Box to);
