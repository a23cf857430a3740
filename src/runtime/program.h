// A compiled graph, bound to a device's memory and kernels. Running it allocates nothing and never
// waits for the device.
#pragma once

#include "runtime/autotune.h"
#include "runtime/mirror.h"

typedef struct {
    CompileOptions compile;
    int batch;
    Tuning tuning;
    double expected_pictures; // in the whole job, which TUNING_AUTO goes by
    KernelSet kernels;
    bool debug_sync;    // no capture, and a wait after each node
    bool deterministic; // the same bits in every run, whatever the plan cache holds
    const int *kept_layers;
    int kept_count;
    // A program of the same network at another size, which must outlive this one. The two share
    // their state, and whatever other memory of the lender's is large enough.
    Program *lender;
} ProgramOptions;

struct Program {
    Device *device;
    Graph *graph;
    ProgramOptions options;
    Step *steps; // one for each node
    void *arenas[ARENA_COUNT];
    Mirror *mirrors;  // by storage; one that is not mirrored, or not used, has no device
    Access *accesses; // by storage: what a run does to it
    int *downloads;   // by storage: the node after which a run downloads it, or -1
    Event **events;   // by node, while a run is being queued
    bool *is_awaited; // by node
    bool serial;      // all on stream 0, since more streams measured no faster
    Recording *recording;
    void *kernels; // the back end's own
};

// Compiles and binds a lowered graph, which it takes over, also when it fails.
Program *program_build(Graph *graph, Device *device, const ProgramOptions *options, Error *error);
// Binds a compiled graph, which it takes over, also when it fails.
Program *program_create(Graph *graph, Device *device, const ProgramOptions *options, Error *error);
void program_free(Program *program);

// Queues one run. It follows what stream 0 has been given, and what stream 0 is given next follows
// it.
bool program_run(Program *program, Error *error);
bool program_finish(Program *program, Error *error);
int program_stream_count(const Program *program);
bool program_uses_fp16(const Program *program);
// For results that are not finite: the likely cause, and the way out.
void program_explain_overflow(const Program *program, Error *error);

// The program's own, or its lender's.
Mirror *program_mirror(Program *program, int storage);
// A mirrored tensor, for work that is queued on stream 0 next.
bool program_device_view(Program *program, Tensor tensor, Access access, View *view, Error *error);
// A mirrored tensor as packed fp32 NHWC values, for the storage's whole batch. Reading waits for
// the run.
bool program_write(Program *program, Tensor tensor, const float *values, Error *error);
bool program_read(Program *program, Tensor tensor, float *values, Error *error);

// For runtime/timing.c. With `stamps`, node i writes its start and end to stamps[2i] and stamps[2i
// + 1].
bool program_queue_steps(Program *program, uint64_t *stamps, Error *error);
bool program_launch_step(Program *program, int index, int stream, Error *error);
