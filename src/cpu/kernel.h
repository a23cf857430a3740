// What runs one step on the CPU: jobs of vector code, a call of oneDNN, or the op's plain C.
#pragma once

#include "cpu/extensions.h"
#include "cpu/team.h"
#include "graph/graph.h"
#include "image/fit.h"

typedef struct Kernel Kernel;

// A planner is given the first four fields, and fills in what it needs of the rest.
struct Kernel {
    const Step *step;
    int index; // a program's kernels are an array, in the order of their steps
    const Team *team;
    Extensions extensions;
    const char *name;

    // These run in order, with the kernel as their context. If the node has constant weights,
    // `pack` runs only once, and the buffer keeps what it wrote.
    Job pack, compute, merge;
    bool (*call)(const Kernel *kernel, Error *error); // instead of jobs
    int call_threads;

    size_t buffer_floats, scratch_floats; // the buffer is for all threads, and scratch for each
    float *buffer;
    void *details;                  // the planner's own
    void (*release)(void *details); // may be NULL
};

// The code of cpu/vector, as compiled for one instruction set.
typedef struct {
    // False if it has no kernel for the step.
    bool (*plan)(Kernel *kernel);
    // Its context is a Fitting, and an item is one row of one picture.
    void (*fit_row)(const void *context, int item, float *scratch);
} VectorSet;

extern const VectorSet vectors_baseline, vectors_avx2, vectors_avx512;

// False if oneDNN is absent, or has no kernel for the step.
bool plan_onednn(Kernel *kernel);
