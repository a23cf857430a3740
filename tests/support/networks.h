// Networks for tests, and comparing what two programs make of one.
#pragma once

#include "runtime/program.h"

// Both have seeded weights. Free them with network_free.
Network *network_from_text(const char *cfg);
Network *network_from_file(const char *path);
// Gives the network seeded weights that carry its input through to its outputs.
void seed_deep_network(Network *network);

// Lowered at batch 1, with every pass applied. Free it with graph_free.
Graph *compiled_graph(const Network *network, const Target *target, CompileOptions options);

// A cfg of `layers` random layers, with branches, odd sizes and ragged channel counts.
const char *random_cfg(uint64_t seed, int layers);

// Each output's values as packed NHWC, one after another. They last until the test ends.
typedef struct {
    float *values;
    size_t count;
} Values;

void write_seeded_input(Program *program);
Values read_outputs(Program *program);
// The outputs for the seeded input.
Values run_network(const Network *network, Device *device, ProgramOptions options);
// The same from plain C with no pass applied: the oracle.
Values run_plainly(const Network *network, ProgramOptions options);

// To hold all that the seeded input gives. They reach well below zero, so that padding which is
// taken for a zero byte shows.
void set_int8_ranges(Network *network, int batch);
// For a GPU, whose tensors share ranges: about twice what plain C's int8 is off by.
double int8_tolerance(const Network *network, int batch, Values expected);

// Fails unless the device agrees with the oracle, within a share of the largest value.
void check_against_plain(const Network *network, Device *device, ProgramOptions options,
                         double tolerance);

// The relative_error of a run, and of one with a wrong row of input pixels. The second shows that
// the comparison can fail.
typedef struct {
    double error, wrong_row_error;
} Comparison;

// `expected` may end with kept layers that the options leave out.
Comparison compare_network(const Network *network, Device *device, ProgramOptions options,
                           Values expected);
// The error must be within the tolerance, and under a quarter of what a wrong row causes. So a
// wrong row fails it even in a network that averages the whole picture.
bool comparison_holds(Comparison comparison, double tolerance);
void check_comparison(Comparison comparison, double tolerance);

// The largest difference over the largest expected magnitude. It is a NaN if any value is.
double relative_error(Values values, Values expected);
// What one layer may be off by, in that measure.
double precision_tolerance(Precision precision);
// And a whole network, since rounding errors grow with depth.
double network_tolerance(Precision precision);
