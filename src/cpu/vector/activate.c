#include "cpu/vector/activate.h"

Vector activate_lanes(Activation activation, Vector x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = activate(activation, x[lane]);
    return x;
}

Vector slope_of_lanes(Activation activation, Vector x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = activation_slope(activation, x[lane]);
    return x;
}
