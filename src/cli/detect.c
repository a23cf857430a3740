#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/classes.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "image/decode.h"
#include "input/inputs.h"
#include "output/prelabels.h"
#include "output/report.h"

enum { TILES_IN_A_PICTURE = 32 };

typedef struct {
    FrameFiles files;
    const char *prelabel;
    TextList classes, renames;
    Lines lines;
    bool tile, letterbox, agnostic_nms, track, live;
} DetectOptions;

typedef struct {
    const Arguments *arguments;
    const DetectOptions *options;
    Model model;
    Inputs *inputs;
    InputCount count;
    Frames *frames;
    Pipeline *pipeline;
    Report report;
    Prelabels *prelabels;
    Sequences sequences;
} Run;

static const ResultFormat *const result_formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = &text_results, [FORMAT_JSONL] = &jsonl_results, [FORMAT_COCO] = &coco_results,
    [FORMAT_YOLO] = &yolo_results, [FORMAT_CSV] = &csv_results,     [FORMAT_MOT] = &mot_results};

static bool is_media(const char *path) {
    return path_has_extension(path, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS);
}

static void warn_of_folders_named_as_files(const FrameFiles *files) {
    if (files->drawings && is_media(files->drawings) && !path_exists(files->drawings))
        warning("--draw names a folder, so the pictures go into %s/", files->drawings);
    if (files->labels && path_has_extension(files->labels, "txt") && !path_exists(files->labels))
        warning("with --format yolo, --out names a folder, so the labels go into %s/",
                files->labels);
}

static void plan_tracking(Run *run) {
    const Arguments *arguments = run->arguments;
    if (!run->options->track && !run->options->lines.count && arguments->format != FORMAT_MOT)
        return;
    run->sequences = (Sequences){.options = {arguments->thresh, run->options->lines},
                                 .frame_rate = DEFAULT_FRAME_RATE,
                                 .names = &run->model.names};
    run->report.tracking = &run->sequences;
    if (arguments->format == FORMAT_CSV)
        run->report.results.format = &tracked_csv_results;
}

static bool plan_outputs(Run *run, Error *error) {
    const Arguments *arguments = run->arguments;
    Report *report = &run->report;
    report->listener = &terminal_listener;
    report->files = run->options->files;
    report->files.overwrite = arguments->overwrite;
    report->results.format = result_formats[arguments->format];
    if (arguments->format == FORMAT_YOLO)
        report->files.labels = arguments->out;
    else
        report->results.path = arguments->out;
    plan_tracking(run);
    warn_of_folders_named_as_files(&report->files);
    if (run->options->tile && arguments->keep_dir)
        return FAIL_AS(error, ERROR_USAGE, "--keep cannot go with --tile");
    if (run->options->prelabel && (report->files.resume || report->tracking))
        return FAIL_AS(error, ERROR_USAGE, "--prelabel cannot go with --resume or with tracking");
    return report_plan(report, error);
}

static bool find_inputs(Run *run, Error *error) {
    const FrameFiles *files = &run->report.files;
    bool makes_pictures = files->drawings || files->crops;
    InputOptions options = {
        .shard = run->arguments->shard,
        .names_outputs =
            makes_pictures || files->labels || run->options->prelabel || run->arguments->keep_dir,
        .output_folders = {files->drawings, files->crops, run->options->prelabel},
        .is_done = files->resume ? report_has : NULL,
        .context = &run->report};
    run->inputs =
        inputs_open(run->arguments->operands.items, run->arguments->operands.count, &options);
    run->count = inputs_count(run->inputs);
    if (!run->options->live)
        return true;
    if (files->resume)
        return FAIL_AS(error, ERROR_USAGE, "--resume cannot go with --live");
    return (run->count.videos + run->count.open_ended == 1 && run->count.pictures == 0) ||
           FAIL_AS(error, ERROR_USAGE, "--live takes one stream or video; run nn once for each");
}

static InputCount work_of(const Run *run) {
    InputCount work = run->count;
    if (run->options->tile)
        work.pictures = max_int(work.pictures, 1) *
                        min_int(TILES_IN_A_PICTURE, INT_MAX / max_int(work.pictures, 1));
    return work;
}

static bool start_decoding(Run *run, Error *error) {
    FrameOptions options = frame_options_for(run->arguments, &run->model);
    options.keeps_colour = run->report.files.drawings || run->report.files.crops ||
                           (run->options->prelabel && (run->count.videos || run->count.open_ended));
    options.is_live = run->options->live;
    run->frames = frames_open(run->inputs, options, error);
    return run->frames != NULL;
}

// Label files cannot be told apart on standard output.
static bool check_labels_have_a_place(const Run *run, Error *error) {
    return run->arguments->format != FORMAT_YOLO || run->arguments->out ||
           frame_total(run->count) == 1 ||
           FAIL_AS(error, ERROR_USAGE,
                   "--format yolo gives a file for each picture; add --out DIR");
}

static bool start_pipeline(Run *run, Error *error) {
    const Arguments *arguments = run->arguments;
    const Model *model = &run->model;
    DetectorOptions detector =
        detector_options_for(model->network, program_options_for(arguments, model, work_of(run)));
    detector.batch_may_shrink = arguments->batch == 0;
    detector.letterbox |= run->options->letterbox;
    detector.threshold = run->report.tracking ? fminf(arguments->thresh, LOWEST_TRACKED_CONFIDENCE)
                                              : arguments->thresh;
    detector.nms_threshold = nms_threshold_for(arguments, model->network);
    detector.agnostic_nms = run->options->agnostic_nms;
    PipelineOptions options = {
        .detector = detector, .tiles = run->options->tile, .keep_folder = arguments->keep_dir};
    if (run->options->live && !arguments->batch && !run->options->tile)
        options.detector.program.batch = 1;
    run->pipeline = pipeline_create(model->network, model->devices, model->device_count,
                                    run->frames, &options, error);
    return run->pipeline != NULL;
}

static bool start_prelabels(Run *run, Error *error) {
    PrelabelOptions options = {run->options->prelabel, &run->model.names, run->report.shown,
                               run->arguments->overwrite};
    run->prelabels = options.path ? prelabels_open(&options, error) : NULL;
    return !options.path || run->prelabels;
}

static bool detect_all(Run *run, Error *error) {
    if (!report_start(&run->report, run->arguments->threads, error))
        return false;
    catch_stop_signals(run->options->live);
    progress_start(run->count.videos ? "frames" : "pictures",
                   run->options->files.resume ? 0 : frame_total(run->count));
    for (FrameResult result;;) {
        if (!pipeline_next(run->pipeline, &result, error))
            return false;
        if (!result.frame)
            return !run->prelabels || prelabels_finish(run->prelabels, error);
        if (run->prelabels && !prelabels_add(run->prelabels, &result, error)) {
            frame_result_free(&result);
            return false;
        }
        if (!report_add(&run->report, result, error) ||
            ((run->options->live || pipeline_is_idle(run->pipeline)) &&
             !report_flush(&run->report, error)))
            return false;
    }
}

static bool run_detect(const Arguments *arguments, Error *error) {
    Run run = {.arguments = arguments, .options = arguments->own};
    bool ok = plan_outputs(&run, error) && find_inputs(&run, error);
    ModelRequest request = {.source = arguments->model,
                            .needs_names = true,
                            .takes_several_devices = true,
                            .frames = frames_to_weigh(arguments, work_of(&run))};
    bool *shown = NULL;
    ok = ok && model_load(&run.model, arguments, request, error) &&
         (shown = choose_classes(&run.model.names, run.options->classes, error)) != NULL &&
         rename_classes(&run.model.names, run.options->renames, error);
    run.report.names = &run.model.names;
    run.report.shown = shown;
    ok = ok && check_labels_have_a_place(&run, error) && start_prelabels(&run, error) &&
         start_decoding(&run, error) && start_pipeline(&run, error) && detect_all(&run, error);
    Error ignored;
    ok = report_finish(&run.report, ok ? error : &ignored) && ok &&
         report_check_failures(&run.report, error);
    prelabels_free(run.prelabels);
    pipeline_free(run.pipeline);
    frames_close(run.frames);
    inputs_close(run.inputs);
    model_free(&run.model);
    free(shown);
    return ok;
}

static const Option detect_options[] = {
    OPTION("--draw", "DIR", parse_text, DetectOptions, files.drawings, .path = PATH_WRITE_FOLDER,
           .help = "Save each picture or video with its boxes"),
    OPTION("--crops", "DIR", parse_text, DetectOptions, files.crops, .path = PATH_WRITE_FOLDER,
           .help = "Save each object as a picture"),
    OPTION("--classes", "CLASS,...", parse_texts, DetectOptions, classes,
           .help = "Report only these classes, by name or number"),
    OPTION("--rename", "OLD=NEW", parse_texts, DetectOptions, renames,
           .help = "Give classes another name, as in car,bus=vehicle"),
    FLAG_OPTION("--agnostic-nms", DetectOptions, agnostic_nms,
                "Let overlapping boxes suppress each other whatever their classes"),
    OPTION("--prelabel", "PATH", parse_text, DetectOptions, prelabel, .path = PATH_WRITE_FOLDER,
           .help = "Save a set for a labelling tool: a YOLO folder, or a COCO .json file"),
    FLAG_OPTION("--track", DetectOptions, track,
                "Give each object a number that lasts from frame to frame"),
    LINE_OPTION(DetectOptions, lines),
    FLAG_OPTION("--live", DetectOptions, live,
                "Drop frames rather than fall behind, and reconnect a stream that stops"),
    FLAG_OPTION("--tile", DetectOptions, tile,
                "Look at overlapping tiles, for small objects in large pictures"),
    FLAG_OPTION("--letterbox", DetectOptions, letterbox,
                "Keep each picture's proportions, as letter_box=1 in the cfg does"),
    FLAG_OPTION("--resume", DetectOptions, files.resume,
                "Continue an interrupted run from what --out holds"),
    {0},
};

const Command detect_command = {
    .name = "detect",
    .operands = "[CFG WEIGHTS] INPUT...",
    .summary = "Find objects in pictures and videos",
    .details =
        "An INPUT is a picture, a video, a folder (searched to any depth), a .txt list of\n"
        "paths, an RTSP or HTTP URL, /dev/videoN, or - for standard input. That takes paths,\n"
        "answered line by line, or a video.\n"
        "With no CFG, nn uses its built-in model. With --format yolo, --out is a folder.\n",
    .examples = "  nn detect photo.jpg --draw out\n"
                "  nn detect yolov4.cfg yolov4.weights photos --format jsonl --out found.jsonl\n"
                "  nn detect yolov4.cfg yolov4.weights street.mp4 --classes car,bus --draw out\n"
                "  nn detect --model run photos --classes fish,shark --prelabel labelled\n"
                "  find . -name '*.jpg' | nn detect - --format csv\n",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .shared = TAKES_RUNTIME | TAKES_CALIBRATE | TAKES_NAMES | TAKES_THRESH | TAKES_NMS | TAKES_OUT |
              TAKES_SHARD | TAKES_KEEP | TAKES_DECODER | TAKES_EVERY | TAKES_OVERWRITE |
              TAKES_MODEL,
    .model = {.is_optional = true, .inputs_follow = true},
    .out = OUT_RESULTS,
    .formats = FORMAT_BIT(FORMAT_JSONL) | FORMAT_BIT(FORMAT_COCO) | FORMAT_BIT(FORMAT_YOLO) |
               FORMAT_BIT(FORMAT_CSV) | FORMAT_BIT(FORMAT_MOT),
    .options = detect_options,
    .own_size = sizeof(DetectOptions),
    .run = run_detect,
};
