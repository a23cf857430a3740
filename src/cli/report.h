// Turns results into all that nn detect and nn classify write. Threads draw, cut and format, and
// the results leave in order.
#pragma once

#include "base/pool.h"
#include "cli/arguments.h"
#include "cli/frame_files.h"
#include "image/video_writer.h"
#include "output/result_file.h"

typedef struct {
    const Names *names;
    const bool *shown; // by class; NULL shows all
    FrameFiles files;
    ResultFile results; // stays closed if labels go to a folder

    Pool *pool;
    VideoWriter *video; // for the video whose frames are being written
    long frames, failures;
} Report;

// Checks --out, and reads it if the run resumes. `files` and `results` are set already.
bool report_plan(Report *report, const Arguments *arguments, Error *error);
// Whether the run that is resumed has done the input. `context` is the report.
bool report_has(const Input *input, void *context);

// The fields above `pool` are set already.
bool report_start(Report *report, int threads, Error *error);
// Takes the result over. Only a failure to write the results is an error: that of one input is
// printed and counted.
bool report_add(Report *report, FrameResult result, Error *error);
// Waits until all that was added is written.
bool report_flush(Report *report, Error *error);
// Also for one that never started.
bool report_finish(Report *report, Error *error);
bool report_check_failures(const Report *report, Error *error);
