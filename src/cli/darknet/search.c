#include "cli/darknet/search.h"

#include "base/clock.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "detect/pipeline.h"

static PictureObjects shown_objects(FrameResult *result, const Names *names) {
    int count = 0;
    for (int i = 0; i < result->count; i++)
        if (!name_is_hidden(names->items[result->objects[i].class_id]))
            result->objects[count++] = result->objects[i];
    const Frame *frame = result->frame;
    return (PictureObjects){frame->number == NOT_VIDEO ? frame->input.path : NULL,
                            frame->image.width,
                            frame->image.height,
                            result->objects,
                            count,
                            names};
}

static bool visit_all(Pipeline *pipeline, const Model *model, const SearchRequest *request,
                      long *failures, Error *error) {
    for (long number = 1;; number++) {
        fputs(request->prompt ? request->prompt : "", stdout);
        if (pipeline_is_idle(pipeline))
            fflush(stdout);
        double start = clock_seconds();
        FrameResult result;
        if (!pipeline_next(pipeline, &result, error))
            return false;
        if (!result.frame)
            return true;
        const char *problem = result.frame->input.problem;
        if (problem) {
            print_input_error(problem);
            ++*failures;
        }
        Visit visit = {shown_objects(&result, &model->names), result.frame, number,
                       clock_seconds() - start};
        bool ok = problem || request->visit(&visit, request->context, error);
        frame_result_free(&result);
        if (!ok)
            return false;
    }
}

bool search_pictures(const Arguments *arguments, const Model *model, const SearchRequest *request,
                     long *failures, Error *error) {
    const Network *network = model->network;
    const Flags *flags = arguments->own;
    Inputs *inputs = inputs_open(request->inputs, request->input_count, &(InputOptions){0});
    InputCount count = inputs_count(inputs);
    FrameOptions reading = frame_options_for(arguments, model);
    reading.keeps_colour = request->draws;
    reading.is_live = count.streams > 0;
    Frames *frames = frames_open(inputs, reading, error);
    PipelineOptions options = {
        .detector = {.program = program_options_for(arguments, model, count),
                     .batch_may_shrink = !arguments->batch,
                     .letterbox = flags->letter_box || network->settings.letter_box,
                     .threshold = request->threshold,
                     .nms_threshold = request->nms_threshold}};
    Pipeline *pipeline =
        frames ? pipeline_create(network, model->devices, 1, frames, &options, error) : NULL;
    if (count.videos)
        catch_stop_signals(reading.is_live);
    *failures = 0;
    bool ok = pipeline && visit_all(pipeline, model, request, failures, error);
    pipeline_free(pipeline);
    frames_close(frames);
    inputs_close(inputs);
    return ok;
}
