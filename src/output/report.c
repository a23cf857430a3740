#include "output/report.h"

#include "base/alloc.h"
#include "base/path.h"
#include "output/annotate.h"
#include "output/frame_tracking.h"
#include "output/track_results.h"

enum { JOBS_PER_THREAD = 4 };

typedef struct {
    const Report *report;
    FrameResult result;
    char *lines;
    char *problem; // with the frame's files
} Job;

static void drop_hidden_objects(FrameResult *result, const bool *shown) {
    int count = 0;
    for (int i = 0; i < result->count; i++)
        if (shown[result->objects[i].class_id])
            result->objects[count++] = result->objects[i];
    result->count = count;
}

// Crops are cut before anything is drawn.
static bool save_files(const Job *job, Error *error) {
    const FrameFiles *files = &job->report->files;
    const FrameResult *result = &job->result;
    Frame *frame = result->frame;
    bool ok = !files->crops || save_crops(files, result, job->report->names, error);
    if (files->drawings) {
        annotate_tracked(frame_colour(frame), result->objects, result->count, job->report->names,
                         &result->tracks);
        ok = ok && (frame->input.is_video || save_drawing(files, frame, error));
    }
    return ok && (!files->labels || save_labels(files, &frame->input, job->lines, error));
}

static size_t prepare(void *argument) {
    Job *job = argument;
    const Report *report = job->report;
    Frame *frame = job->result.frame;
    size_t bytes;
    FILE *stream = must_open_memory(&job->lines, &bytes);
    report->results.format->print(stream, &job->result, report->names);
    must_close_memory(stream);
    Error error;
    if (!frame->input.problem && !save_files(job, &error))
        job->problem = must_strdup(error.message);
    if (frame->input.is_video && report->files.drawings)
        return bytes + image_bytes(frame_colour(frame));
    image_free(&frame->image);
    image_free(&frame->colour);
    return bytes;
}

static void job_free(void *argument) {
    Job *job = argument;
    frame_result_free(&job->result);
    free(job->lines);
    free(job->problem);
    free(job);
}

static void count_failure(Report *report, const char *problem) {
    report->listener->input_failed(problem);
    report->failures++;
}

static void end_video(Report *report) {
    Error error;
    if (report->video && !video_writer_close(report->video, &error))
        count_failure(report, error.message);
    report->video = NULL;
}

static void add_to_video(Report *report, Frame *frame) {
    if (frame->number <= 0)
        end_video(report);
    if (frame->number == 0) {
        Error error;
        char *path = prepare_drawn_video(&report->files, &frame->input, &error);
        report->video = path ? video_writer_open(path, &error) : NULL;
        if (!report->video)
            count_failure(report, error.message);
        free(path);
    }
    if (report->video)
        video_writer_add(report->video, frame_colour(frame), frame);
}

static void write_oldest(Report *report, Job *job) {
    Frame *frame = job->result.frame;
    if (report->files.drawings)
        add_to_video(report, frame);
    if (frame->input.problem || job->problem)
        count_failure(report, job->problem ? job->problem : frame->input.problem);
    if (report->results.stream)
        result_file_add(&report->results, frame->input.path, job->lines);
    report->frames++;
    job_free(job);
}

static bool publish(Report *report, Error *error) {
    if (report->results.stream && !result_file_flush(&report->results, error))
        return false;
    report->listener->progress(report->frames);
    return true;
}

static bool write_prepared(Report *report, bool waits, Error *error) {
    if (!waits && !pool_is_ready(report->pool) && !pool_is_full(report->pool))
        return true;
    report->listener->before_results();
    Job *job;
    while ((waits || pool_is_ready(report->pool) || pool_is_full(report->pool)) &&
           (job = pool_collect(report->pool))) {
        report->pooled_jobs--;
        write_oldest(report, job);
    }
    return publish(report, error);
}

bool report_plan(Report *report, Error *error) {
    if (!report->files.resume || report->files.labels)
        return true;
    if (!report->results.path || !report->results.format->print_key)
        return FAIL_AS(error, ERROR_USAGE,
                       "--resume needs --out, and a --format other than text or mot");
    return result_file_resume(&report->results, error);
}

bool report_has(const Input *input, void *context) {
    const Report *report = context;
    bool lacks_pictures = pictures_are_missing(&report->files, input);
    if (!report->files.labels) {
        if (lacks_pictures)
            result_file_redo(&report->results, input->path);
        return result_file_has(&report->results, input->path);
    }
    char *path = labels_path(&report->files, input);
    bool done = !lacks_pictures && path_exists(path);
    free(path);
    return done;
}

bool report_start(Report *report, int threads, Error *error) {
    report->pool = pool_create(threads, threads * JOBS_PER_THREAD, prepare);
    return create_output_folders(&report->files, error) &&
           (report->files.labels || result_file_open(&report->results, error));
}

static bool check_tracking(const Report *report, const Frame *frame, Error *error) {
    if (report->files.resume && !frame->input.is_video && !frame->input.problem)
        return FAIL_AS(error, ERROR_USAGE,
                       "--resume cannot take up the tracks of pictures, only those of videos");
    return report->results.format != &mot_results || check_one_sequence(report->tracking, error);
}

// Waking a thread takes as long as printing some twenty boxes.
static bool is_quick(const Report *report, const FrameResult *result) {
    enum { FEW_OBJECTS = 20 };
    const FrameFiles *files = &report->files;
    return !files->drawings && !files->crops && !files->labels && result->count <= FEW_OBJECTS;
}

bool report_add(Report *report, FrameResult result, Error *error) {
    if (report->shown)
        drop_hidden_objects(&result, report->shown);
    if (report->tracking)
        track_frame(report->tracking, &result);
    if (report->tracking && !check_tracking(report, result.frame, error)) {
        frame_result_free(&result);
        return false;
    }
    Job *job = NEW(Job);
    *job = (Job){.report = report, .result = result};
    if (report->pooled_jobs == 0 && is_quick(report, &result)) {
        prepare(job);
        report->listener->before_results();
        write_oldest(report, job);
        return publish(report, error);
    }
    pool_submit(report->pool, job);
    report->pooled_jobs++;
    return write_prepared(report, false, error);
}

bool report_flush(Report *report, Error *error) {
    return write_prepared(report, true, error);
}

bool report_finish(Report *report, Error *error) {
    bool has_started = report->pool, ok = !has_started || report_flush(report, error);
    pool_free(report->pool, job_free);
    end_video(report);
    if (has_started)
        report->listener->finished();
    if (report->tracking)
        sequences_finish(report->tracking);
    Error ignored;
    return result_file_close(&report->results, ok ? error : &ignored) && ok;
}

bool report_check_failures(const Report *report, Error *error) {
    if (report->failures)
        return FAIL(error, "%ld of %ld failed", report->failures, report->frames);
    return !report->results.earlier_failures ||
           FAIL(error, "%d failed before the run was resumed; see the errors in %s",
                report->results.earlier_failures, report->results.path);
}
