// What runs one step on the CPU: jobs of vector code, a call of oneDNN, or the op's plain C.
#pragma once

#include "cpu/team.h"
#include "graph/graph.h"
#include "image/fit.h"

// A planner is given the first two fields, and fills in what it needs of the rest. Jobs have the
// kernel as their context.
typedef struct {
    const Step *step;
    const Team *team;

    const char *name;
    Job pack; // fills `packed` from the weights: once if they are constant, else before each run
    Job compute;
    size_t packed_floats, scratch_floats;
    float *packed;
    void *details; // the planner's own, freed with the kernel
} Kernel;

// The code of cpu/vector, as compiled for one instruction set.
typedef struct {
    // False if it has no kernel for the step.
    bool (*plan)(Kernel *kernel);
    // Its context is a Fitting, and an item is one row of one picture.
    void (*fit_row)(const void *context, int item, float *scratch);
} VectorSet;

extern const VectorSet vectors_baseline, vectors_avx2, vectors_avx512;
