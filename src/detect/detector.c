#include "detect/detector.h"

#include "base/alloc.h"
#include "model/compile.h"

enum { FIRST_CAPACITY = 1024, MAX_CANDIDATES = 1 << 22 };

typedef struct {
    Feed feed;
    int capacity;
    Mirror scratch, found; // `found` has the counts, then the detections
    Detections *results;
} Batch;

struct Detector {
    DetectorOptions options;
    Program *program;
    HeadView *heads;
    int head_count;
    int capacity; // candidates for each picture; it grows to what pictures need
    Batch batches[DETECTOR_DEPTH];
    int oldest, pending;
    const Batch *in_heads; // the batch whose values the heads hold
};

Detector *detector_create(const Network *network, Device *device, const DetectorOptions *options,
                          Error *error) {
    if (network_class_count(network) == 0) {
        error_set(error, ERROR_GENERAL,
                  "%s has no [yolo] or [region] layer, so it finds no boxes; for a classifier use "
                  "nn classify",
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
    for (int i = 0; i < DETECTOR_DEPTH; i++)
        detector->batches[i] = (Batch){.feed = feed_create(device),
                                       .scratch = mirror_create(device, MIRROR_TWO_SIDED, 0),
                                       .found = mirror_create(device, MIRROR_ON_HOST, 0),
                                       .results = NEW_ARRAY(Detections, program->graph->batch)};
    return detector;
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

static void *overwrite_on_device(Mirror *mirror, size_t bytes, Error *error) {
    mirror_forget(mirror);
    return mirror_resize(mirror, bytes, error) ? mirror_device(mirror, ACCESS_WRITE, 0, error)
                                               : NULL;
}

static bool queue_search(Detector *detector, Batch *batch, Error *error) {
    Program *program = detector->program;
    int pictures = batch->feed.count, capacity = batch->capacity = detector->capacity;
    for (int i = 0; i < detector->head_count; i++)
        if (!program_device_view(program, program->graph->outputs[i].tensor, ACCESS_READ,
                                 &detector->heads[i].view, error))
            return false;
    Search search = {
        .heads = detector->heads,
        .head_count = detector->head_count,
        .input = tensor_shape(program->graph, program->graph->input),
        .placements = mirror_device(&batch->feed.placements, ACCESS_READ, 0, error),
        .picture_count = pictures,
        .threshold = detector->options.threshold,
        .nms_threshold = detector->options.nms_threshold,
        .capacity = capacity,
        .scratch =
            overwrite_on_device(&batch->scratch, search_scratch_bytes(pictures, capacity), error),
        .counts = overwrite_on_device(
            &batch->found, pictures * (sizeof(DetectionCounts) + sizeof(Detection) * capacity),
            error)};
    if (!search.placements || !search.scratch || !search.counts)
        return false;
    search.detections = (Detection *)(search.counts + pictures);
    return program->device->backend->search_objects(program->device, 0, &search, error) &&
           mirror_end_use(&batch->found, error) && mirror_end_use(&batch->feed.placements, error);
}

static bool queue_batch(Detector *detector, Batch *batch, Error *error) {
    if (detector->in_heads != batch && !feed_run(&batch->feed, detector->program, error))
        return false;
    detector->in_heads = batch;
    return queue_search(detector, batch, error);
}

bool detector_submit(Detector *detector, const Image *images, int count, Error *error) {
    if (detector->pending == DETECTOR_DEPTH || count < 1 || count > detector_batch(detector))
        return FAIL(error, "the detector has no room for a batch of %d", count);
    Batch *batch = &detector->batches[(detector->oldest + detector->pending) % DETECTOR_DEPTH];
    const Graph *graph = detector->program->graph;
    FitMode mode = detector->options.letterbox ? FIT_LETTERBOX : FIT_STRETCH;
    detector->in_heads = NULL;
    if (!feed_load(&batch->feed, images, count, tensor_shape(graph, graph->input), mode,
                   &graph->network->preprocessing, error) ||
        !queue_batch(detector, batch, error))
        return false;
    detector->pending++;
    return true;
}

// A batch with more candidates than there was room for is searched again.
static DetectionCounts *await_counts(Detector *detector, Batch *batch, Error *error) {
    for (;;) {
        DetectionCounts *counts = mirror_host(&batch->found, ACCESS_UPDATE, error);
        int most = 0;
        for (int i = 0; counts && i < batch->feed.count; i++)
            most = max_int(most, counts[i].candidates);
        if (most <= batch->capacity)
            return counts;
        if (most > MAX_CANDIDATES) {
            error_set(
                error, ERROR_GENERAL,
                "%d boxes in one picture pass the threshold, over the limit of %d; raise --thresh",
                most, MAX_CANDIDATES);
            return NULL;
        }
        detector->capacity = max_int(detector->capacity, most + most / 2);
        if (!queue_batch(detector, batch, error))
            return NULL;
    }
}

const Detections *detector_collect(Detector *detector, Error *error) {
    Batch *batch = &detector->batches[detector->oldest];
    detector->oldest = (detector->oldest + 1) % DETECTOR_DEPTH;
    detector->pending--;
    DetectionCounts *counts = await_counts(detector, batch, error);
    for (int i = 0; counts && i < batch->feed.count; i++) {
        Detection *items = (Detection *)(counts + batch->feed.count) + (size_t)i * batch->capacity;
        int count = counts[i].not_finite ? 0 : counts[i].kept;
        sort_by_confidence(items, count);
        batch->results[i] = (Detections){items, count, counts[i].not_finite};
    }
    return counts ? batch->results : NULL;
}
