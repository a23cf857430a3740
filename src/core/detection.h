// A detected object.
#pragma once

#include "core/box.h"

// One class of one predicted box. A box can keep several classes.
typedef struct {
    Box box; // in fractions of the picture, not clipped
    float confidence;
    int class_id;
    int slot; // which box of the network it is, counting through all heads
} Detection;
