#include "detect/pipeline.h"

#include <sys/queue.h>

#include "base/alloc.h"
#include "detect/tiles.h"
#include "model/kept.h"

// A batch of large pictures goes early, since their pixels are held several times over.
enum { ENOUGH_BATCH_BYTES = 256 << 20 };

// A frame on its way. Without tiling, its only tile is the whole picture.
typedef struct Task {
    Frame *frame;
    Tiling tiling;
    int submitted, collected; // tiles
    STAILQ_ENTRY(Task) link;
} Task;

typedef struct {
    Detector *detector;
    Task **tasks; // one for each tile
    int count;
} Batch;

struct Pipeline {
    PipelineOptions options;
    Shape input;
    Frames *frames;
    Detector **detectors;
    int detector_count;

    STAILQ_HEAD(, Task) tasks; // oldest first
    Task *unsubmitted;         // one that has tiles left for the next batch
    bool frames_ended;

    Batch *batches; // a ring of those in flight
    int depth;
    long submitted, collected;
};

void frame_result_free(FrameResult *result) {
    frame_tracks_free(&result->tracks);
    frame_free(result->frame);
    free(result->objects);
    *result = (FrameResult){0};
}

static void create_batches(Pipeline *pipeline, const Device *device) {
    // Kept layers are read from the program itself, and the host gains nothing from a second batch.
    bool overlaps = !pipeline->options.keep_folder && !device->backend->shares_host_memory;
    pipeline->depth = pipeline->detector_count * (overlaps ? DETECTOR_DEPTH : 1);
    pipeline->batches = NEW_ARRAY(Batch, pipeline->depth);
    for (int i = 0; i < pipeline->depth; i++) {
        Detector *detector = pipeline->detectors[i % pipeline->detector_count];
        pipeline->batches[i] = (Batch){detector, NEW_ARRAY(Task *, detector_batch(detector)), 0};
    }
}

Pipeline *pipeline_create(const Network *network, Device *const *devices, int device_count,
                          Frames *frames, const PipelineOptions *options, Error *error) {
    Pipeline *pipeline = NEW(Pipeline);
    *pipeline = (Pipeline){.options = *options,
                           .input = network->input,
                           .frames = frames,
                           .detectors = NEW_ARRAY(Detector *, device_count),
                           .detector_count = device_count};
    STAILQ_INIT(&pipeline->tasks);
    for (int i = 0; i < device_count; i++) {
        pipeline->detectors[i] = detector_create(network, devices[i], &options->detector, error);
        if (!pipeline->detectors[i]) {
            pipeline_free(pipeline);
            return NULL;
        }
    }
    create_batches(pipeline, devices[0]);
    return pipeline;
}

static FrameResult take_oldest(Pipeline *pipeline) {
    Task *task = STAILQ_FIRST(&pipeline->tasks);
    STAILQ_REMOVE_HEAD(&pipeline->tasks, link);
    FrameResult result = {.frame = task->frame};
    frame_release_picture(task->frame);
    if (!task->frame->input.problem)
        result.objects = tiling_merge(&task->tiling, &result.count);
    // Tiles are merged class by class, and may disagree on an object's class.
    if (task->tiling.count > 1 && detector_nms(pipeline->detectors[0]).is_agnostic) {
        Nms nms = detector_nms(pipeline->detectors[0]);
        result.count = suppress_overlaps(result.objects, result.count, &nms);
    }
    tiling_free(&task->tiling);
    free(task);
    return result;
}

void pipeline_free(Pipeline *pipeline) {
    if (!pipeline)
        return;
    // The detectors go first, since they may still be reading the frames.
    for (int i = 0; i < pipeline->detector_count; i++)
        detector_free(pipeline->detectors[i]);
    while (!STAILQ_EMPTY(&pipeline->tasks)) {
        FrameResult result = take_oldest(pipeline);
        frame_result_free(&result);
    }
    for (int i = 0; i < pipeline->depth; i++)
        free(pipeline->batches[i].tasks);
    free(pipeline->batches);
    free(pipeline->detectors);
    free(pipeline);
}

// NULL if the frame has failed, or there is none.
static Task *start_task(Pipeline *pipeline) {
    Frame *frame = frames_next(pipeline->frames);
    pipeline->frames_ended = !frame;
    if (!frame)
        return NULL;
    Task *task = NEW(Task);
    task->frame = frame;
    STAILQ_INSERT_TAIL(&pipeline->tasks, task, link);
    if (frame->input.problem)
        return NULL;
    const Image *image = &frame->image;
    Shape tile =
        pipeline->options.tiles ? pipeline->input : (Shape){0, image->height, image->width};
    task->tiling = tiling_create(image->width, image->height, tile.width, tile.height);
    return task;
}

// Waiting for another program is safe only when it has had all its answers.
static bool can_submit(Pipeline *pipeline) {
    return pipeline->unsubmitted ||
           (!pipeline->frames_ended &&
            (STAILQ_EMPTY(&pipeline->tasks) || frames_are_coming(pipeline->frames)));
}

// A tile of a resident picture takes no memory of its own.
static size_t bytes_held(const Picture *tile, const Task *task) {
    return !tile->is_resident     ? picture_bytes(tile)
           : task->submitted == 1 ? picture_bytes(&task->frame->picture)
                                  : 0;
}

// A frame that has failed takes up a turn too, so that failures cannot pile up.
static void gather_tiles(Pipeline *pipeline, Batch *batch, Picture *pictures) {
    batch->count = 0;
    size_t bytes = 0;
    int turns = detector_batch(batch->detector);
    while (turns-- > 0 && bytes < ENOUGH_BATCH_BYTES && can_submit(pipeline)) {
        Task *task = pipeline->unsubmitted ? pipeline->unsubmitted : start_task(pipeline);
        if (!task)
            continue;
        Area tile = task->tiling.tiles[task->submitted++];
        pipeline->unsubmitted = task->submitted < task->tiling.count ? task : NULL;
        pictures[batch->count] = picture_crop(&task->frame->picture, tile);
        bytes += bytes_held(&pictures[batch->count], task);
        batch->tasks[batch->count++] = task;
    }
}

static bool submit_batch(Pipeline *pipeline, Error *error) {
    Batch *batch = &pipeline->batches[pipeline->submitted % pipeline->depth];
    Picture *pictures = NEW_ARRAY(Picture, detector_batch(batch->detector));
    gather_tiles(pipeline, batch, pictures);
    bool ok = batch->count == 0 ||
              detector_submit_pictures(batch->detector, pictures, batch->count, error);
    pipeline->submitted += batch->count > 0;
    free(pictures);
    return ok;
}

static bool keep_layers(const Batch *batch, const char *folder, Error *error) {
    const char **stems = NEW_ARRAY(const char *, batch->count);
    for (int i = 0; i < batch->count; i++)
        stems[i] = batch->tasks[i]->frame->input.stem;
    bool ok =
        save_kept_layers(detector_program(batch->detector), folder, stems, batch->count, error);
    free(stems);
    return ok;
}

static bool collect_batch(Pipeline *pipeline, Error *error) {
    const Batch *batch = &pipeline->batches[pipeline->collected++ % pipeline->depth];
    const Detections *found = detector_collect(batch->detector, error);
    if (!found)
        return false;
    for (int i = 0; i < batch->count; i++) {
        Task *task = batch->tasks[i];
        tiling_add(&task->tiling, task->collected++, found[i].items, found[i].count);
        if (found[i].not_finite) {
            program_explain_overflow(detector_program(batch->detector), error);
            error_prepend(error, "%s: ", task->frame->input.path);
            frame_fail(task->frame, error);
        }
    }
    return !pipeline->options.keep_folder ||
           keep_layers(batch, pipeline->options.keep_folder, error);
}

bool pipeline_next(Pipeline *pipeline, FrameResult *result, Error *error) {
    *result = (FrameResult){0};
    for (;;) {
        const Task *oldest = STAILQ_FIRST(&pipeline->tasks);
        if (oldest && oldest->collected == oldest->tiling.count) {
            *result = take_oldest(pipeline);
            return true;
        }
        if (!oldest && pipeline->frames_ended)
            return true;
        bool submits =
            pipeline->submitted - pipeline->collected < pipeline->depth && can_submit(pipeline);
        if (!(submits ? submit_batch(pipeline, error) : collect_batch(pipeline, error)))
            return false;
    }
}

bool pipeline_is_idle(Pipeline *pipeline) {
    return STAILQ_EMPTY(&pipeline->tasks) && !frames_are_coming(pipeline->frames);
}
