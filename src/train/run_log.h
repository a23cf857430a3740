// The record of a run: log.jsonl, with a line for each iteration, and chart.svg.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "graph/training.h"
#include "output/chart.h"

typedef struct {
    int iteration;
    float loss, average_loss, rate;
    uint64_t seen;
    const char *score_name; // NULL unless the iteration was validated
    float score, ap;        // `ap` is NaN for a classifier
    double epoch;
    float parts[LOSS_PART_COUNT]; // NaN for one that the loss lacks
} LogEntry;

typedef struct {
    Point *points;
    int count;
} Curve;

typedef struct {
    char *log_path, *chart_path;
    FILE *file;
    const char *score_name;
    Curve loss, parts[LOSS_PART_COUNT], score, ap;
    int last_iteration; // of the whole run
} RunLog;

// Keeps the folder's log up to `iteration`. Later lines are of work that no checkpoint holds.
bool run_log_open(RunLog *log, const char *folder, int iteration, int last_iteration,
                  const char *score_name, Error *error);
void run_log_close(RunLog *log);

bool run_log_add(RunLog *log, const LogEntry *entry, Error *error);

// The plots point into this struct and into the log.
typedef struct {
    Series losses[1 + LOSS_PART_COUNT], scores[2];
    Plot plots[2];
} RunCurves;

void run_log_curves(const RunLog *log, RunCurves *curves);
bool run_log_draw(const RunLog *log, Error *error);
