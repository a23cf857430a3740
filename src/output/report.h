// Turns results into all that nn detect and nn classify write. Threads draw, cut and format, and
// the results leave in order.
#pragma once

#include "base/pool.h"
#include "output/frame_files.h"
#include "output/result_file.h"
#include "output/video_writer.h"
#include "track/sequence.h"

// How a report tells its caller what is happening. Called on the caller's thread.
typedef struct ReportListener {
    void (*input_failed)(const char *message);
    void (*before_results)(void); // lines are about to be written
    void (*progress)(long frames);
    void (*finished)(void);
} ReportListener;

typedef struct {
    const ReportListener *listener;
    const Names *names;
    const bool *shown;   // by class; NULL shows all
    Sequences *tracking; // NULL for none
    FrameFiles files;
    ResultFile results; // stays closed if labels go to a folder

    Pool *pool;
    int pooled_jobs;
    VideoWriter *video; // for the video whose frames are being written
    long frames, failures;
} Report;

// Reads the earlier results if the run resumes. `files` and `results` are set already.
bool report_plan(Report *report, Error *error);
// Whether the run that is resumed has done the input. `context` is the report.
bool report_has(const Input *input, void *context);

// The fields above `pool` are set already.
bool report_start(Report *report, int threads, Error *error);
// Takes the result over. Only a failure to write the results is an error: that of one input is
// passed to the listener and counted.
bool report_add(Report *report, FrameResult result, Error *error);
// Waits until all that was added is written.
bool report_flush(Report *report, Error *error);
// Also for one that never started.
bool report_finish(Report *report, Error *error);
bool report_check_failures(const Report *report, Error *error);
