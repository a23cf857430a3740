// A constant-velocity Kalman filter for a box's centre, with time in frames. All noise is in
// proportion to the box's size, so the gains depend only on when the box was seen.
#pragma once

#include "core/box.h"

typedef struct {
    float x, y, x_velocity, y_velocity;
    float position_variance, covariance, velocity_variance; // of either coordinate
    float width, height;                                    // smoothed
} Motion;

Motion motion_start(Box box);
// Where the box should be `frames` after its last update.
Box motion_predict(const Motion *motion, int frames);
void motion_update(Motion *motion, Box box, int frames);
