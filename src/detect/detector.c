#include "detect/detector.h"

#include "base/alloc.h"
#include "detect/geometry.h"
#include "model/compile.h"

enum { FIRST_CAPACITY = 1024, MAX_CANDIDATES = 1 << 22 };
enum { PARALLEL_OBJECTS = 1 << 14 }; // fewer are sorted before threads could wake
enum { FIRST_EXTRA_CAPACITY = 1 << 15, MAX_EXTRAS = 1 << 26 };

typedef struct {
    Feed feed;
    int capacity, extra_capacity;
    Mirror scratch, found; // `found` has the counts, the detections, then the extras
    Detections *results;
    Geometry **geometries; // those of the results
    int geometry_count;
} Batch;

struct Detector {
    DetectorOptions options;
    Program *program;
    HeadView *heads;
    int head_count;
    int capacity, extra_capacity; // for each picture; they grow to what pictures need
    Batch batches[DETECTOR_DEPTH];
    int oldest, pending;
    const Batch *in_heads; // the batch whose values the heads hold
};

DetectorOptions detector_options_for(const Network *network, ProgramOptions program) {
    return (DetectorOptions){.program = program,
                             .letterbox = network->settings.letter_box,
                             .threshold = 0.25F,
                             .nms_threshold = network_nms_threshold(network)};
}

Detector *detector_create(const Network *network, Device *device, const DetectorOptions *options,
                          Error *error) {
    if (network_class_count(network) == 0) {
        error_set(error, ERROR_GENERAL,
                  "%s has no [yolo], [region] or [detect] layer, so it finds no boxes; for a "
                  "classifier use nn classify",
                  network->cfg->path);
        return NULL;
    }
    Program *program = program_compile_to_fit(network, device, &options->program,
                                              options->batch_may_shrink, error);
    if (!program)
        return NULL;
    Detector *detector = NEW(Detector);
    *detector = (Detector){.options = *options, .program = program, .capacity = FIRST_CAPACITY};
    for (int i = 0; i < program->graph->output_count; i++)
        if (program->graph->outputs[i].head)
            APPEND(detector->heads, detector->head_count,
                   (HeadView){.head = program->graph->outputs[i].head});
    const Head *head = network_last_head(network)->head;
    if (!options->boxes_only && (head->keypoint_count || head->mask_count))
        detector->extra_capacity = FIRST_EXTRA_CAPACITY;
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        detector->batches[i] = (Batch){.feed = feed_create(device),
                                       .scratch = mirror_create(device, MIRROR_TWO_SIDED, 0),
                                       .found = mirror_create(device, MIRROR_ON_HOST, 0),
                                       .results = NEW_ARRAY(Detections, program->graph->batch)};
    return detector;
}

static void free_geometries(Batch *batch) {
    for (int i = 0; i < batch->geometry_count; i++)
        free(batch->geometries[i]);
    free(batch->geometries);
    batch->geometries = NULL;
    batch->geometry_count = 0;
}

void detector_free(Detector *detector) {
    if (!detector)
        return;
    program_free(detector->program);
    for (Batch *batch = detector->batches; batch < detector->batches + DETECTOR_DEPTH; batch++) {
        feed_free(&batch->feed);
        mirror_free(&batch->scratch);
        mirror_free(&batch->found);
        free(batch->results);
        free_geometries(batch);
    }
    free(detector->heads);
    free(detector);
}

Program *detector_program(const Detector *detector) {
    return detector->program;
}

int detector_batch(const Detector *detector) {
    return detector->program->graph->batch;
}

int detector_pending(const Detector *detector) {
    return detector->pending;
}

void detector_set_thresholds(Detector *detector, float threshold, float nms_threshold) {
    detector->options.threshold = threshold;
    detector->options.nms_threshold = nms_threshold;
}

static void *overwrite_on_device(Mirror *mirror, size_t bytes, Error *error) {
    mirror_forget(mirror);
    return mirror_resize(mirror, bytes, error) ? mirror_device(mirror, ACCESS_WRITE, 0, error)
                                               : NULL;
}

// The last head decides.
static const Head *deciding_head(const Detector *detector) {
    return detector->heads[detector->head_count - 1].head;
}

// Without NMS, agnostic only means that a device sorts by confidence, to keep the best.
Nms detector_nms(const Detector *detector) {
    const Head *head = deciding_head(detector);
    return (Nms){head->end_to_end ? 0 : detector->options.nms_threshold, head->nms_kind,
                 head->nms_beta,
                 detector->options.agnostic_nms || head->agnostic_nms || head->end_to_end};
}

static Detection *detections_in(const Batch *batch, DetectionCounts *found, int picture) {
    return (Detection *)(found + batch->feed.count) + (size_t)picture * batch->capacity;
}

static float *extras_in(const Batch *batch, DetectionCounts *found, int picture) {
    return (float *)detections_in(batch, found, batch->feed.count) +
           (size_t)picture * batch->extra_capacity;
}

static bool queue_postprocessing(Detector *detector, Batch *batch, Error *error) {
    Program *program = detector->program;
    const Head *head = deciding_head(detector);
    int pictures = batch->feed.count, capacity = batch->capacity = detector->capacity;
    batch->extra_capacity = detector->extra_capacity;
    for (int i = 0; i < detector->head_count; i++)
        if (!program_device_view(program, program->graph->outputs[i].tensor, ACCESS_READ,
                                 &detector->heads[i].view, error))
            return false;
    size_t found_bytes = pictures * (sizeof(DetectionCounts) + sizeof(Detection) * capacity +
                                     sizeof(float) * batch->extra_capacity);
    Postprocessing job = {
        .heads = detector->heads,
        .head_count = detector->head_count,
        .placements = mirror_device(&batch->feed.placements, ACCESS_READ, 0, error),
        .picture_count = pictures,
        .threshold = fmaxf(detector->options.threshold, head->min_confidence),
        .best_class = head->best_class && !detector->options.all_classes,
        .nms = detector_nms(detector),
        .max_objects = head->max_objects,
        .capacity = capacity,
        .scratch = overwrite_on_device(&batch->scratch,
                                       postprocess_scratch_bytes(pictures, capacity), error),
        .counts = overwrite_on_device(&batch->found, found_bytes, error),
        .extra_capacity = batch->extra_capacity};
    if (!job.placements || !job.scratch || !job.counts)
        return false;
    job.detections = detections_in(batch, job.counts, 0);
    job.extras = extras_in(batch, job.counts, 0);
    return program->device->backend->postprocess(program->device, 0, &job, error) &&
           mirror_end_use(&batch->found, error) && mirror_end_use(&batch->feed.placements, error);
}

static bool queue_batch(Detector *detector, Batch *batch, Error *error) {
    if (detector->in_heads != batch && !feed_run(&batch->feed, detector->program, error))
        return false;
    detector->in_heads = batch;
    return queue_postprocessing(detector, batch, error);
}

bool detector_submit_pictures(Detector *detector, const Picture *pictures, int count,
                              Error *error) {
    if (detector->pending == DETECTOR_DEPTH || count < 1 || count > detector_batch(detector))
        return FAIL(error, "the detector has no room for a batch of %d", count);
    Batch *batch = &detector->batches[(detector->oldest + detector->pending) % DETECTOR_DEPTH];
    const Graph *graph = detector->program->graph;
    FitMode mode = detector->options.letterbox ? FIT_LETTERBOX : FIT_STRETCH;
    detector->in_heads = NULL;
    if (!feed_load(&batch->feed, pictures, count, tensor_shape(graph, graph->input), mode,
                   &graph->network->preprocessing, error) ||
        !queue_batch(detector, batch, error))
        return false;
    detector->pending++;
    return true;
}

static bool make_room(Detector *detector, int candidates, size_t extras, Error *error) {
    if (candidates > MAX_CANDIDATES)
        return FAIL(
            error,
            "%d boxes in one picture pass the threshold, over the limit of %d; raise --thresh",
            candidates, MAX_CANDIDATES);
    if (extras > MAX_EXTRAS)
        return FAIL(error,
                    "the masks and keypoints of one picture take %.0f MiB, over the limit of %.0f; "
                    "raise --thresh",
                    mebibytes(sizeof(float) * extras), mebibytes(sizeof(float) * MAX_EXTRAS));
    detector->capacity = max_int(detector->capacity, candidates + candidates / 2);
    detector->extra_capacity = max_int(detector->extra_capacity, (int)(extras + extras / 2));
    return true;
}

bool detector_submit(Detector *detector, const Image *images, int count, Error *error) {
    Picture *pictures = pictures_of(images, max_int(count, 0));
    bool ok = detector_submit_pictures(detector, pictures, count, error);
    free(pictures);
    return ok;
}

// A batch that gave more than there was room for runs again.
static DetectionCounts *await_counts(Detector *detector, Batch *batch, Error *error) {
    for (;;) {
        DetectionCounts *counts = mirror_host(&batch->found, ACCESS_UPDATE, error);
        int candidates = 0;
        size_t extras = 0;
        for (int i = 0; counts && i < batch->feed.count; i++) {
            candidates = max_int(candidates, counts[i].candidates);
            extras = max_size(extras, counts[i].extras);
        }
        if (candidates <= batch->capacity && extras <= (size_t)batch->extra_capacity)
            return counts;
        if (!make_room(detector, candidates, extras, error) || !queue_batch(detector, batch, error))
            return NULL;
    }
}

// Does what the device has left to the host.
static Detections finish_picture(const Detector *detector, const DetectionCounts *counts,
                                 Detection *items) {
    int count = counts->not_finite ? 0 : counts->kept, most = deciding_head(detector)->max_objects;
    Nms nms = detector_nms(detector);
    if (counts->needs_nms)
        count = suppress_overlaps(items, count, &nms);
    sort_by_confidence(items, count);
    return (Detections){items, most ? min_int(count, most) : count, counts->not_finite};
}

static bool add_geometries(const Detector *detector, Batch *batch, DetectionCounts *found,
                           Error *error) {
    const Placement *placements = mirror_host(&batch->feed.placements, ACCESS_READ, error);
    if (!placements)
        return false;
    const Graph *graph = detector->program->graph;
    const Head *head = deciding_head(detector);
    Shape last_input = tensor_shape(graph, graph->outputs[detector->head_count - 1].tensor);
#pragma omp parallel for schedule(dynamic) if (head->mask_count && batch->feed.count > 1)
    for (int i = 0; i < batch->feed.count; i++) {
        GeometrySource source = {head, tensor_shape(graph, graph->input), last_input,
                                 &placements[i], extras_in(batch, found, i)};
        Detection *items = detections_in(batch, found, i);
        for (int j = 0; j < batch->results[i].count; j++)
            items[j].geometry = geometry_of(&items[j], &source);
    }
    free_geometries(batch);
    for (const Detections *at = batch->results; at < batch->results + batch->feed.count; at++)
        for (int j = 0; j < at->count; j++)
            APPEND(batch->geometries, batch->geometry_count, at->items[j].geometry);
    return true;
}

const Detections *detector_collect(Detector *detector, Error *error) {
    Batch *batch = &detector->batches[detector->oldest];
    detector->oldest = (detector->oldest + 1) % DETECTOR_DEPTH;
    detector->pending--;
    DetectionCounts *found = await_counts(detector, batch, error);
    if (!found)
        return NULL;
    int kept = 0;
    for (int i = 0; i < batch->feed.count; i++)
        kept += found[i].kept;
#pragma omp parallel for schedule(dynamic) if (kept > PARALLEL_OBJECTS && batch->feed.count > 1)
    for (int i = 0; i < batch->feed.count; i++)
        batch->results[i] = finish_picture(detector, &found[i], detections_in(batch, found, i));
    return !batch->extra_capacity || add_geometries(detector, batch, found, error) ? batch->results
                                                                                   : NULL;
}
