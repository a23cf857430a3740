// detector test, and detector demo, which is the same for a video.
#include "base/alloc.h"
#include "base/file.h"
#include "cli/darknet/search.h"
#include "data/labels.h"
#include "image/encode.h"
#include "output/annotate.h"
#include "output/video_writer.h"

#define DETECTION_FLAGS                                                                            \
    OPTION("-thresh", "SCORE", parse_float, Flags, thresh, .fallback = "0.25", .most = 1,          \
           .help = "Report objects above this confidence"),                                        \
        OPTION("-nms", "OVERLAP", parse_float, Flags, nms, .fallback = "0.45", .most = 1,          \
               .help = "Suppress boxes that overlap a better one by more"),                        \
        FLAG_OPTION("-ext_output", Flags, ext_output, "Print each box too"),                       \
        FLAG_OPTION("-letter_box", Flags, letter_box, "Keep the picture's aspect ratio"),          \
        DEVICE_FLAGS

static const Option test_flags[] = {
    OPTION("-out", "FILE", parse_text, Flags, out, .path = PATH_WRITE_REPORT,
           .help = "Write the objects as JSON"),
    FLAG_OPTION("-save_labels", Flags, save_labels, "Overwrite each picture's label file"),
    DETECTION_FLAGS,
    {0},
};

static const Option demo_flags[] = {
    OPTION("-out_filename", "FILE", parse_text, Flags, out_filename, .path = PATH_WRITE_VIDEO,
           .help = "Write the video with its boxes"),
    OPTION("-json_file_output", "FILE", parse_text, Flags, out, .path = PATH_WRITE_REPORT,
           .help = "Write the objects as JSON"),
    OPTION("-prefix", "START", parse_text, Flags, prefix, .path = PATH_WRITE_FOLDER,
           .help = "Save each frame as START_00000001.jpg and so on"),
    FLAG_OPTION("-dontdraw_bbox", Flags, dontdraw_bbox, "Leave the boxes off the frames"),
    DETECTION_FLAGS,
    {0},
};

typedef struct {
    const Flags *flags;
    const Network *network;
    FILE *stream;
    AtomicFile json;
    long json_items;
    VideoWriter *video;
    double seconds;
    bool cannot_draw;
} Outputs;

static void add_to_json(Outputs *outputs, const Visit *visit) {
    if (!outputs->json.stream)
        return;
    fputs(outputs->json_items++ ? ", \n" : "", outputs->json.stream);
    darknet_print_json(outputs->json.stream, &visit->found, visit->number);
}

static Image *annotated(const Visit *visit) {
    const PictureObjects *found = &visit->found;
    Image *image = frame_colour(visit->frame);
    annotate(image, found->objects, found->count, found->names);
    return image;
}

static bool save_labels(const PictureObjects *found, Error *error) {
    LabelPlaces places = label_places(found->path);
    AtomicFile file;
    bool ok = make_folders_above(places.paths[0], error) &&
              atomic_file_open(&file, places.paths[0], error);
    label_places_free(&places);
    if (ok)
        darknet_print_labels(file.stream, found);
    return ok && atomic_file_commit(&file, FILE_ORDINARY, error);
}

static bool report_picture(const Visit *visit, void *context, Error *error) {
    Outputs *outputs = context;
    const PictureObjects *found = &visit->found;
    if (!found->path)
        return FAIL(error, "%s is a video; give it to detector demo", visit->frame->input.path);
    print_heads(outputs->network);
    print_timing(outputs->stream, found->path, visit->seconds);
    darknet_print_objects(outputs->stream, found, outputs->flags->ext_output);
    add_to_json(outputs, visit);
    // Nobody asked for this picture, so a read-only folder does not stop the run.
    if (!outputs->cannot_draw && !image_save(annotated(visit), "predictions.jpg", error)) {
        warning("%s", error->message);
        outputs->cannot_draw = true;
    }
    return !outputs->flags->save_labels || save_labels(found, error);
}

static bool report_frame(const Visit *visit, void *context, Error *error) {
    Outputs *outputs = context;
    const Flags *flags = outputs->flags;
    outputs->seconds += visit->seconds;
    puts("Objects:\n");
    darknet_print_frame(outputs->stream, &visit->found, flags->ext_output);
    printf("\nFPS:%.1f \t AVG_FPS:%.1f\n", 1 / visit->seconds,
           (double)visit->number / outputs->seconds);
    add_to_json(outputs, visit);
    if (!outputs->video && !flags->prefix)
        return true;
    const Image *image = flags->dontdraw_bbox ? frame_colour(visit->frame) : annotated(visit);
    if (outputs->video)
        video_writer_add(outputs->video, image, visit->frame);
    char *path = flags->prefix ? must_format("%s_%08ld.jpg", flags->prefix, visit->number) : NULL;
    bool ok = !path || image_save(image, path, error);
    free(path);
    return ok;
}

static bool open_outputs(Outputs *outputs, Error *error) {
    const Flags *flags = outputs->flags;
    if (flags->out && !atomic_file_open(&outputs->json, flags->out, error))
        return false;
    if (flags->out)
        fputs("[\n", outputs->json.stream);
    if (flags->out_filename)
        outputs->video = video_writer_open(flags->out_filename, error);
    return outputs->video || !flags->out_filename;
}

// `ok` is the outcome so far, whose error goes first.
static bool close_outputs(Outputs *outputs, bool ok, Error *error) {
    Error later;
    if (outputs->video)
        ok = video_writer_close(outputs->video, ok ? error : &later) && ok;
    if (ok && outputs->json.stream) {
        fputs("\n]", outputs->json.stream);
        return atomic_file_commit(&outputs->json, FILE_ORDINARY, error);
    }
    atomic_file_abandon(&outputs->json);
    return ok;
}

static bool report_all(const Arguments *arguments, const Model *model, Visitor visit,
                       Error *error) {
    Outputs outputs = {
        .flags = arguments->own, .network = model->network, .stream = arguments->stream};
    InputSource source = input_source_of(arguments);
    SearchRequest request = {.inputs = &source.input,
                             .input_count = 1,
                             .threshold = outputs.flags->thresh,
                             .nms_threshold = outputs.flags->nms,
                             .draws = true,
                             .prompt = source.prompt,
                             .visit = visit,
                             .context = &outputs};
    long failures = 0;
    bool ok = open_outputs(&outputs, error) &&
              search_pictures(arguments, model, &request, &failures, error);
    return close_outputs(&outputs, ok, error) && check_failures(failures, error);
}

static bool test(const Arguments *arguments, const DataFile *data, const Model *model,
                 Error *error) {
    (void)data;
    return report_all(arguments, model, report_picture, error);
}

static bool demo(const Arguments *arguments, const DataFile *data, const Model *model,
                 Error *error) {
    (void)data;
    return report_all(arguments, model, report_frame, error);
}

static bool run_test(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, test, error);
}

static bool run_demo(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, demo, error);
}

const Command detector_test_command = {
    .name = "detector test",
    .operands = "DATA CFG WEIGHTS [IMAGE]",
    .summary = "Detect objects, and draw them in predictions.jpg",
    .details = "Without IMAGE it reads paths from standard input, one a line.\n",
    .examples = "  nn detector test obj.data obj.cfg obj.weights photo.jpg -ext_output\n"
                "  nn detector test obj.data obj.cfg obj.weights -out result.json < list.txt\n",
    .least_operands = 3,
    .most_operands = 4,
    DARKNET_COMMAND(test_flags, run_test),
};

const Command detector_demo_command = {
    .name = "detector demo",
    .operands = "DATA CFG WEIGHTS VIDEO",
    .summary = "Detect objects in a video, a stream or a camera",
    .examples = "  nn detector demo obj.data obj.cfg obj.weights in.mp4 -out_filename out.mp4\n",
    .least_operands = 4,
    .most_operands = 4,
    DARKNET_COMMAND(demo_flags, run_demo),
};
