#include "detect/evaluate.h"

#include <omp.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "image/decode.h"

enum { GPU_BATCH = 32 };

typedef struct {
    const Sample *sample;
    int channels;
    Image image;
    Decoding decoding;
    Error error;
} Job;

typedef struct {
    const Sample **samples;
    int count;
} Batch;

typedef struct {
    const Dataset *dataset;
    const EvaluationOptions *options;
    Evaluation *evaluation;
    Detector *detector;
    Scorer scorer;
    Pool *pool;
    int channels, requested; // samples given to the pool
    Batch batches[DETECTOR_DEPTH];
    int submitted, collected; // batches
} Run;

EvaluationOptions evaluation_defaults(const Network *network, ProgramOptions program) {
    return (EvaluationOptions){
        .detector = {.program = program,
                     .batch_may_shrink = program.batch == 0,
                     .letterbox = network->settings.letter_box,
                     .threshold = 0.005F,
                     .nms_threshold = 0.45F},
        .score = {.points = ALL_POINTS, .iou_threshold = 0.5F, .threshold = 0.25F}};
}

static size_t decode(void *argument) {
    Job *job = argument;
    job->decoding = image_decode(job->sample->path, job->channels, &job->image, &job->error);
    return job->image.pixels ? image_bytes(&job->image) : 0;
}

static void discard(void *argument) {
    image_free(&((Job *)argument)->image);
    free(argument);
}

static Job *next_picture(Run *run) {
    while (run->requested < run->dataset->count && !pool_is_full(run->pool)) {
        Job *job = NEW(Job);
        job->sample = &run->dataset->samples[run->requested++];
        job->channels = run->channels;
        pool_submit(run->pool, job);
    }
    return pool_collect(run->pool);
}

static void count_failure(Run *run, const Sample *sample, const Error *cause) {
    if (run->evaluation->failures++ == 0) {
        run->evaluation->first_failure = *cause;
        error_prepend(&run->evaluation->first_failure, "%s:%d: ", run->dataset->list, sample->line);
    }
    scorer_add(&run->scorer, NULL, 0, sample->truths, sample->ignored);
}

// Leaves the detector as it is if no picture is left.
static bool submit_batch(Run *run, Error *error) {
    int size = detector_batch(run->detector);
    Batch *batch = &run->batches[run->submitted % DETECTOR_DEPTH];
    Image *images = NEW_ARRAY(Image, size);
    batch->count = 0;
    for (Job *job; batch->count < size && (job = next_picture(run)); free(job)) {
        // A sample that has its size was checked, and its damage is known.
        if (job->decoding != DECODE_CLEAN && job->sample->width == 0)
            warning("%s", job->error.message);
        if (job->decoding == DECODE_FAILED) {
            count_failure(run, job->sample, &job->error);
            continue;
        }
        images[batch->count] = job->image;
        batch->samples[batch->count++] = job->sample;
    }
    bool ok = batch->count == 0 || detector_submit(run->detector, images, batch->count, error);
    run->submitted += batch->count > 0;
    for (int i = 0; i < batch->count; i++)
        image_free(&images[i]);
    free(images);
    return ok;
}

static void score_picture(Run *run, const Sample *sample, Detections found) {
    Detection *detections = NEW_ARRAY(Detection, found.count);
    for (int i = 0; i < found.count; i++) {
        detections[i] = found.items[i];
        if (run->options->score.coco)
            detections[i].box = box_clipped(detections[i].box);
    }
    scorer_add(&run->scorer, detections, found.count, sample->truths, sample->ignored);
    free(detections);
}

static bool collect_batch(Run *run, Error *error) {
    const Batch *batch = &run->batches[run->collected++ % DETECTOR_DEPTH];
    const Detections *found = detector_collect(run->detector, error);
    for (int i = 0; found && i < batch->count; i++) {
        if (found[i].not_finite) {
            program_explain_overflow(detector_program(run->detector), error);
            count_failure(run, batch->samples[i], error);
        } else {
            score_picture(run, batch->samples[i], found[i]);
        }
    }
    if (run->options->progress)
        run->options->progress(run->scorer.scores.pictures);
    return found != NULL;
}

static bool score_all(Run *run, Error *error) {
    for (;;) {
        int submitted = run->submitted;
        if (!submit_batch(run, error))
            return false;
        int pending = detector_pending(run->detector);
        if (pending == 0)
            return true;
        if ((pending == DETECTOR_DEPTH || submitted == run->submitted) &&
            !collect_batch(run, error))
            return false;
    }
}

static void merge_scorers(Scorer *scorer, Ranks *ranks) {
    Scores *scores = &scorer->scores;
    ScoredDetection *scored = scorer->scored;
    Confusion *confusions = scores->confusions;
    int *pictures = ranks_gather(ranks, &scores->pictures, sizeof *pictures), earlier = 0;
    for (int i = 0; i < ranks->index; i++)
        earlier += pictures[i];
    for (size_t i = 0; i < scores->detections; i++)
        scored[i].picture += earlier;
    scorer->scored = ranks_concatenate(ranks, scored, sizeof *scored, &scores->detections);
    scores->confusions =
        ranks_concatenate(ranks, confusions, sizeof *confusions, &scores->confusion_count);
    scores->pictures = (int)ranks_total(ranks, scores->pictures);
    for (int i = 0; i < scores->class_count; i++) {
        Counts *counts = &scores->classes[i].score.counts;
        counts->objects = (int)ranks_total(ranks, counts->objects);
    }
    free(pictures);
    free(scored);
    free(confusions);
}

bool evaluate(const Network *network, Device *device, const Dataset *dataset,
              const EvaluationOptions *options, Evaluation *evaluation, Error *error) {
    *evaluation = (Evaluation){0};
    DetectorOptions settings = options->detector;
    settings.program.expected_pictures = dataset->count;
    if (settings.program.batch == 0)
        settings.program.batch =
            device->target.is_gpu ? clamp_int(dataset->count, 1, GPU_BATCH) : 1;
    Detector *detector = detector_create(network, device, &settings, error);
    if (!detector)
        return false;
    int batch = detector_batch(detector), threads = omp_get_max_threads();
    Run run = {.dataset = dataset,
               .options = options,
               .evaluation = evaluation,
               .detector = detector,
               .scorer = scorer_create(network_class_count(network), &options->score),
               .pool = pool_create(threads, 2 * max_int(batch, threads), decode),
               .channels = network->input.channels};
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        run.batches[i].samples = NEW_ARRAY(const Sample *, batch);
    bool ok = score_all(&run, error);
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        free(run.batches[i].samples);
    pool_free(run.pool, discard);
    detector_free(detector);
    if (ok && options->ranks)
        merge_scorers(&run.scorer, options->ranks);
    evaluation->scores = scorer_finish(&run.scorer);
    if (!ok)
        scores_free(&evaluation->scores);
    return ok;
}
