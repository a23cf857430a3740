// Measuring a program. Each function runs it, on whatever its input holds.
#pragma once

#include "runtime/program.h"

// The median time from queueing a run to its end, on the host's clock, after a few runs to warm up.
// It takes `most_runs` samples, or fewer once `budget_seconds` have passed.
bool program_time(Program *program, int most_runs, double budget_seconds, double *seconds,
                  Error *error);

// Each step's time when it runs alone, over and over. `seconds` has one for each node.
bool program_time_steps(Program *program, double *seconds, Error *error);

// When each step started and ended within one run, in seconds from the first start. Taking the
// times slows a GPU by a few microseconds a step.
typedef struct {
    double start, end;
} Span;
bool program_trace(Program *program, Span *spans, Error *error);

// Keeps one stream where more measure no faster.
bool program_choose_streams(Program *program, Error *error);
