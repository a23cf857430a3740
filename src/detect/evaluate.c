#include "detect/evaluate.h"

#include <omp.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "data/class_match.h"
#include "detect/tiles.h"
#include "input/picture_loader.h"

enum { GPU_BATCH = 32 };

// A picture on its way. Without tiling, its only tile is the whole picture.
typedef struct Job {
    PictureLoad load; // it starts with the frame, so that freeing the frame frees the job
    const Sample *sample;
    const Image *stored; // or NULL
    Tiling tiling;
    int submitted, collected; // tiles
    Detection *found;
    int found_count;
    STAILQ_ENTRY(Job) link;
} Job;

typedef struct {
    Job **jobs; // one for each tile
    int count;
} Batch;

typedef struct {
    const Dataset *dataset;
    const EvaluationOptions *options;
    Evaluation *evaluation;
    Detector *detector;
    Shape input;
    Scorer scorer;
    PictureLoader loader;
    Pool *pool;
    int requested;           // samples given to the pool
    STAILQ_HEAD(, Job) jobs; // decoded and not yet scored, oldest first
    Job *unsubmitted;        // one that has tiles left for the next batch
    Batch batches[DETECTOR_DEPTH];
    int submitted, collected; // batches
} Run;

EvaluationOptions evaluation_defaults(const Network *network, ProgramOptions program) {
    const Layer *head = network_last_head(network);
    bool is_darknet = !head || !head_is_split(head->head);
    return (EvaluationOptions){
        .detector = {.program = program,
                     .batch_may_shrink = program.batch == 0,
                     .letterbox = network->settings.letter_box,
                     .threshold = is_darknet ? 0.005F : 0.001F,
                     .nms_threshold = network_nms_threshold(network),
                     .all_classes = !is_darknet,
                     .boxes_only = true},
        .score = {.points = ALL_POINTS, .iou_threshold = 0.5F, .threshold = 0.25F}};
}

static size_t decode(void *argument) {
    Job *job = argument;
    Frame *frame = &job->load.frame;
    Error error;
    if (job->stored)
        frame->picture = picture_of(job->stored);
    else if (check_regular_file(frame->input.path, &error))
        return picture_load_begin(&job->load);
    else
        frame_fail(frame, &error);
    return 0;
}

static void job_free(void *argument) {
    Job *job = argument;
    picture_load_finish(&job->load);
    tiling_free(&job->tiling);
    free(job->found);
    frame_free(&job->load.frame);
}

// The next picture that could be read, or NULL.
static Job *start_job(Run *run) {
    for (;;) {
        while (run->requested < run->dataset->count && !pool_is_full(run->pool)) {
            Job *job = NEW(Job);
            job->sample = &run->dataset->samples[run->requested];
            job->stored = picture_store_find(run->options->store, run->requested);
            job->load = (PictureLoad){.frame.input.path = must_strdup(job->sample->path),
                                      .loader = &run->loader,
                                      .position = run->requested++};
            pool_submit(run->pool, job);
        }
        Job *job = pool_collect(run->pool);
        if (!job)
            return NULL;
        STAILQ_INSERT_TAIL(&run->jobs, job, link);
        picture_load_finish(&job->load);
        const Frame *frame = &job->load.frame;
        const char *trouble = frame->input.problem ? frame->input.problem : frame->damage;
        // A sample that has its size was checked, and its damage is known.
        if (trouble && job->sample->width == 0)
            warning("%s", trouble);
        if (frame->input.problem)
            continue;
        int width = frame->picture.width, height = frame->picture.height;
        Shape tile = run->options->tiles ? run->input : (Shape){0, height, width};
        job->tiling = tiling_create(width, height, tile.width, tile.height);
        return job;
    }
}

static void gather_tiles(Run *run, Batch *batch, Picture *pictures) {
    for (batch->count = 0; batch->count < detector_batch(run->detector);) {
        Job *job = run->unsubmitted ? run->unsubmitted : start_job(run);
        if (!job)
            break;
        Area tile = job->tiling.tiles[job->submitted++];
        run->unsubmitted = job->submitted < job->tiling.count ? job : NULL;
        pictures[batch->count] = picture_crop(&job->load.frame.picture, tile);
        batch->jobs[batch->count++] = job;
    }
}

// Leaves the detector as it is if no picture is left.
static bool submit_batch(Run *run, Error *error) {
    Batch *batch = &run->batches[run->submitted % DETECTOR_DEPTH];
    Picture *pictures = NEW_ARRAY(Picture, detector_batch(run->detector));
    gather_tiles(run, batch, pictures);
    bool ok =
        batch->count == 0 || detector_submit_pictures(run->detector, pictures, batch->count, error);
    run->submitted += batch->count > 0;
    free(pictures);
    return ok;
}

static void count_failure(Run *run, const Job *job) {
    Error *first = &run->evaluation->first_failure;
    if (run->evaluation->failures++ > 0)
        return;
    error_set(first, ERROR_GENERAL, "%s", job->load.frame.input.problem);
    if (job->sample->line > 0)
        error_prepend(first, "%s:%d: ", run->dataset->list, job->sample->line);
}

static void score_job(Run *run, Job *job) {
    if (job->load.frame.input.problem)
        count_failure(run, job);
    else if (job->tiling.count > 1)
        job->found = tiling_merge(&job->tiling, &job->found_count);
    const int *class_map = run->options->class_map;
    int count = 0;
    for (int i = 0; i < job->found_count; i++) {
        Detection detection = job->found[i];
        detection.class_id = class_map ? class_map[detection.class_id] : detection.class_id;
        detection.box = run->evaluation->clipped ? box_clipped(detection.box) : detection.box;
        if (detection.class_id != NO_MATCH)
            job->found[count++] = detection;
    }
    scorer_add(&run->scorer, job->found, count, job->sample->truths, job->sample->ignored);
}

static void score_finished_jobs(Run *run) {
    for (Job *job; (job = STAILQ_FIRST(&run->jobs)) && job->collected == job->tiling.count;) {
        STAILQ_REMOVE_HEAD(&run->jobs, link);
        score_job(run, job);
        if (job->load.frame.image.pixels)
            picture_store_keep(run->options->store, (int)job->load.position,
                               &job->load.frame.image);
        job_free(job);
    }
    if (run->options->progress)
        run->options->progress(run->scorer.scores.pictures);
}

static bool collect_batch(Run *run, Error *error) {
    const Batch *batch = &run->batches[run->collected++ % DETECTOR_DEPTH];
    const Detections *found = detector_collect(run->detector, error);
    for (int i = 0; found && i < batch->count; i++) {
        Job *job = batch->jobs[i];
        if (found[i].not_finite) {
            program_explain_overflow(detector_program(run->detector), error);
            frame_fail(&job->load.frame, error);
        }
        if (job->tiling.count > 1)
            tiling_add(&job->tiling, job->collected, found[i].items, found[i].count);
        for (int j = 0; job->tiling.count == 1 && j < found[i].count; j++)
            APPEND(job->found, job->found_count, found[i].items[j]);
        job->collected++;
    }
    score_finished_jobs(run);
    return found != NULL;
}

static bool score_all(Run *run, Error *error) {
    for (;;) {
        int submitted = run->submitted;
        if (!submit_batch(run, error))
            return false;
        int pending = detector_pending(run->detector);
        if (pending == 0) {
            score_finished_jobs(run);
            return true;
        }
        if ((pending == DETECTOR_DEPTH || submitted == run->submitted) &&
            !collect_batch(run, error))
            return false;
    }
}

static void merge_scorers(Scorer *scorer, Ranks *ranks) {
    Scores *scores = &scorer->scores;
    ScoredDetection *scored = scorer->scored;
    Outcome *outcomes = scores->outcomes;
    int *pictures = ranks_gather(ranks, &scores->pictures, sizeof *pictures), earlier = 0;
    for (int i = 0; i < ranks->index; i++)
        earlier += pictures[i];
    for (size_t i = 0; i < scores->detections; i++)
        scored[i].picture += earlier;
    scorer->scored = ranks_concatenate(ranks, scored, sizeof *scored, &scores->detections);
    for (size_t i = 0; i < scores->outcome_count; i++)
        outcomes[i].picture += earlier;
    scores->outcomes = ranks_concatenate(ranks, outcomes, sizeof *outcomes, &scores->outcome_count);
    scores->pictures = (int)ranks_total(ranks, scores->pictures);
    for (int i = 0; i < scores->class_count; i++) {
        Counts *counts = &scores->classes[i].score.counts;
        counts->objects = (int)ranks_total(ranks, counts->objects);
    }
    free(pictures);
    free(scored);
    free(outcomes);
}

bool evaluate(const Network *network, Device *device, const Dataset *dataset,
              const EvaluationOptions *options, Evaluation *evaluation, Error *error) {
    *evaluation = (Evaluation){0};
    DetectorOptions settings = options->detector;
    settings.program.expected_pictures = dataset->count;
    if (settings.program.batch == 0)
        settings.program.batch =
            device->target.is_gpu
                ? (options->tiles ? GPU_BATCH : clamp_int(dataset->count, 1, GPU_BATCH))
                : 1;
    int threads = omp_get_max_threads();
    FrameOptions reading = {network->input.channels, threads,
                            .device = options->store ? NULL : device,
                            .decoder = options->store ? DECODER_CPU : options->decoder};
    PictureLoader loader;
    Detector *detector = picture_loader_init(&loader, &reading, dataset->count, error)
                             ? detector_create(network, device, &settings, error)
                             : NULL;
    if (!detector) {
        picture_loader_free(&loader);
        return false;
    }
    int batch = detector_batch(detector);
    ScoreOptions score = options->score;
    evaluation->clipped = score.coco;
    for (int i = 0; i < dataset->count; i++) {
        evaluation->clipped |= dataset->samples[i].is_exported;
        score.crowds |= dataset->samples[i].has_crowds;
    }
    int classes = options->class_map ? options->class_count : network_class_count(network);
    Run run = {.dataset = dataset,
               .options = options,
               .evaluation = evaluation,
               .detector = detector,
               .input = network->input,
               .scorer = scorer_create(classes, &score),
               .loader = loader,
               .pool =
                   pool_create(threads, max_int(2 * batch, picture_loader_depth(&loader)), decode)};
    STAILQ_INIT(&run.jobs);
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        run.batches[i].jobs = NEW_ARRAY(Job *, batch);
    bool ok = score_all(&run, error);
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        free(run.batches[i].jobs);
    detector_free(detector); // first, since it may still be reading pictures
    pool_free(run.pool, job_free);
    for (Job *job = STAILQ_FIRST(&run.jobs), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job_free(job);
    }
    picture_loader_free(&run.loader);
    if (ok && options->ranks)
        merge_scorers(&run.scorer, options->ranks);
    evaluation->scores = scorer_finish(&run.scorer);
    if (!ok)
        scores_free(&evaluation->scores);
    return ok;
}
