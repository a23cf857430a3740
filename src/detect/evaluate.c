#include "detect/evaluate.h"

#include <omp.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "data/class_match.h"
#include "detect/tiles.h"
#include "image/decode.h"

enum { GPU_BATCH = 32 };

// A picture on its way. Without tiling, its only tile is the whole picture.
typedef struct Job {
    const Sample *sample;
    int index, channels;
    const Image *stored; // or NULL
    Image image;
    Decoding decoding;
    Error error;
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
    const char *path = job->sample->path;
    job->decoding = job->stored ? DECODE_CLEAN
                    : check_regular_file(path, &job->error)
                        ? image_decode(path, job->channels, &job->image, &job->error)
                        : DECODE_FAILED;
    return job->image.pixels ? image_bytes(&job->image) : 0;
}

static void job_free(void *argument) {
    Job *job = argument;
    image_free(&job->image);
    tiling_free(&job->tiling);
    free(job->found);
    free(job);
}

static const Image *image_of(const Job *job) {
    return job->stored ? job->stored : &job->image;
}

// The next picture that could be read, or NULL.
static Job *start_job(Run *run) {
    for (;;) {
        while (run->requested < run->dataset->count && !pool_is_full(run->pool)) {
            Job *job = NEW(Job);
            job->index = run->requested++;
            job->sample = &run->dataset->samples[job->index];
            job->channels = run->input.channels;
            job->stored = picture_store_find(run->options->store, job->index);
            pool_submit(run->pool, job);
        }
        Job *job = pool_collect(run->pool);
        if (!job)
            return NULL;
        STAILQ_INSERT_TAIL(&run->jobs, job, link);
        // A sample that has its size was checked, and its damage is known.
        if (job->decoding != DECODE_CLEAN && job->sample->width == 0)
            warning("%s", job->error.message);
        if (job->decoding == DECODE_FAILED)
            continue;
        const Image *image = image_of(job);
        Shape tile = run->options->tiles ? run->input : (Shape){0, image->height, image->width};
        job->tiling = tiling_create(image->width, image->height, tile.width, tile.height);
        return job;
    }
}

static bool gather_tiles(Run *run, Batch *batch, Image *images, Error *error) {
    for (batch->count = 0; batch->count < detector_batch(run->detector);) {
        Job *job = run->unsubmitted ? run->unsubmitted : start_job(run);
        if (!job)
            break;
        Area tile = job->tiling.tiles[job->submitted++];
        run->unsubmitted = job->submitted < job->tiling.count ? job : NULL;
        if (job->tiling.count == 1)
            images[batch->count] = *image_of(job);
        else if (!image_crop(image_of(job), tile, &images[batch->count], error))
            return false;
        batch->jobs[batch->count++] = job;
    }
    return true;
}

// Leaves the detector as it is if no picture is left.
static bool submit_batch(Run *run, Error *error) {
    Batch *batch = &run->batches[run->submitted % DETECTOR_DEPTH];
    Image *images = NEW_ARRAY(Image, detector_batch(run->detector));
    bool ok = gather_tiles(run, batch, images, error) &&
              (batch->count == 0 || detector_submit(run->detector, images, batch->count, error));
    run->submitted += batch->count > 0;
    for (int i = 0; i < batch->count; i++) {
        Job *job = batch->jobs[i];
        if (job->tiling.count > 1)
            image_free(&images[i]);
        if (job->image.pixels && job != run->unsubmitted)
            picture_store_keep(run->options->store, job->index, &job->image);
    }
    free(images);
    return ok;
}

static void count_failure(Run *run, const Job *job) {
    Error *first = &run->evaluation->first_failure;
    if (run->evaluation->failures++ > 0)
        return;
    *first = job->error;
    if (job->sample->line > 0)
        error_prepend(first, "%s:%d: ", run->dataset->list, job->sample->line);
}

static void score_job(Run *run, Job *job) {
    if (job->decoding == DECODE_FAILED)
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
            program_explain_overflow(detector_program(run->detector), &job->error);
            job->decoding = DECODE_FAILED;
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
    Detector *detector = detector_create(network, device, &settings, error);
    if (!detector)
        return false;
    int batch = detector_batch(detector), threads = omp_get_max_threads();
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
               .pool = pool_create(threads, 2 * max_int(batch, threads), decode)};
    STAILQ_INIT(&run.jobs);
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        run.batches[i].jobs = NEW_ARRAY(Job *, batch);
    bool ok = score_all(&run, error);
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        free(run.batches[i].jobs);
    pool_free(run.pool, job_free);
    for (Job *job = STAILQ_FIRST(&run.jobs), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job_free(job);
    }
    detector_free(detector);
    if (ok && options->ranks)
        merge_scorers(&run.scorer, options->ranks);
    evaluation->scores = scorer_finish(&run.scorer);
    if (!ok)
        scores_free(&evaluation->scores);
    return ok;
}
