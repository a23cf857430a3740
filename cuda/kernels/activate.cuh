// Any activation, as a call: inlined for each lane, the whole switch would be compiled many times.
#pragma once

#include "ops/activation.h"

static __device__ __noinline__ float activate_once(Activation activation, float x) {
    return activate(activation, x);
}
