#include "cpu/vector/activate.h"

Vector activate_lanes(Activation activation, Vector x) {
    float values[LANES];
    store(values, x);
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = activate(activation, values[lane]);
    return load(values);
}
