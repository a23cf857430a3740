// Seeded random numbers. A generator is a pure function of its seed and of the splits made, so
// threads and devices cannot change what it gives.
#pragma once

#include <stdint.h>

#include "base/numbers.h"

typedef struct {
    uint64_t state;
} Random;

// SplitMix64.
PORTABLE uint64_t random_bits(Random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

PORTABLE Random random_seeded(uint64_t seed) {
    Random mixer = {seed};
    Random random = {random_bits(&mixer)};
    return random;
}

// An independent generator for one layer, iteration or picture.
PORTABLE Random random_branch(Random parent, uint64_t branch) {
    return random_seeded(random_bits(&parent) + branch);
}

// In [low, high).
PORTABLE float random_uniform(Random *random, float low, float high) {
    return low + (high - low) * ((float)(random_bits(random) >> 40) / (float)(1 << 24));
}

// In [0, count).
PORTABLE int random_below(Random *random, int count) {
    return (int)(((random_bits(random) >> 32) * (uint64_t)count) >> 32);
}
