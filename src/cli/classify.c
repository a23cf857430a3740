#include "base/alloc.h"
#include "classify/classifier.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "model/kept.h"
#include "output/report.h"

typedef struct {
    int top;
    bool resume;
} ClassifyOptions;

typedef struct {
    const Arguments *arguments;
    Model model;
    Inputs *inputs;
    InputCount count;
    Frames *frames;
    bool frames_ended;
    Classifier *classifier;
    Report report;
} Run;

static const ResultFormat *const result_formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = &text_classes, [FORMAT_JSONL] = &jsonl_classes, [FORMAT_CSV] = &csv_classes};

static bool open_model_for_inputs(Run *run, Error *error) {
    const Arguments *arguments = run->arguments;
    InputOptions options = {.shard = arguments->shard,
                            .names_outputs = arguments->keep_dir != NULL,
                            .is_done = run->report.files.resume ? report_has : NULL,
                            .context = &run->report};
    run->inputs = inputs_open(arguments->operands.items, arguments->operands.count, &options);
    run->count = inputs_count(run->inputs);
    ModelRequest request = {.source = arguments->model,
                            .needs_names = true,
                            .frames = frames_to_weigh(arguments, run->count)};
    if (!model_load(&run->model, arguments, request, error))
        return false;
    run->frames = frames_open(run->inputs, frame_options_for(arguments, &run->model), error);
    return run->frames != NULL;
}

// Waiting for another program is safe only when it has had all its answers.
static int gather_frames(Run *run, Frame **frames) {
    int count = 0;
    while (!run->frames_ended && count < classifier_batch(run->classifier) &&
           (count == 0 || frames_are_coming(run->frames))) {
        frames[count] = frames_next(run->frames);
        run->frames_ended = !frames[count];
        count += !run->frames_ended;
    }
    return count;
}

static bool run_readable(const Run *run, Frame *const *frames, int count, Error *error) {
    Picture *pictures = NEW_ARRAY(Picture, count);
    const char **stems = NEW_ARRAY(const char *, count), *folder = run->arguments->keep_dir;
    int readable = 0;
    for (int i = 0; i < count; i++) {
        pictures[readable] = frames[i]->picture;
        stems[readable] = frames[i]->input.stem;
        readable += !frames[i]->input.problem;
    }
    bool ok =
        readable == 0 || (classifier_run_pictures(run->classifier, pictures, readable, error) &&
                          (!folder || save_kept_layers(classifier_program(run->classifier), folder,
                                                       stems, readable, error)));
    free(pictures);
    free(stems);
    return ok;
}

// The report takes the best scores as objects without boxes.
static FrameResult result_for(const Run *run, Frame *frame, int picture) {
    Error error;
    const ClassScore *scores = classifier_scores(run->classifier, picture, &error);
    if (!scores) {
        error_prepend(&error, "%s: ", frame->input.path);
        frame_fail(frame, &error);
        return (FrameResult){.frame = frame};
    }
    const Names *names = &run->model.names;
    int top = min_int(((const ClassifyOptions *)run->arguments->own)->top, names->count);
    FrameResult result = {frame, NEW_ARRAY(Detection, top), .count = top};
    for (int i = 0; i < top; i++)
        result.objects[i] =
            (Detection){.confidence = scores[i].confidence, .class_id = scores[i].class_id};
    return result;
}

static bool classify_batch(Run *run, Frame **frames, Error *error) {
    int count = gather_frames(run, frames), picture = 0;
    bool ok = run_readable(run, frames, count, error);
    for (int i = 0; i < count; i++) {
        if (!ok)
            frame_free(frames[i]);
        else if (frames[i]->input.problem)
            ok = report_add(&run->report, (FrameResult){.frame = frames[i]}, error);
        else
            ok = report_add(&run->report, result_for(run, frames[i], picture++), error);
    }
    return ok && (run->frames_ended || frames_are_coming(run->frames) ||
                  report_flush(&run->report, error));
}

static bool classify_all(Run *run, Error *error) {
    const Arguments *arguments = run->arguments;
    ProgramOptions options = program_options_for(arguments, &run->model, run->count);
    run->classifier = classifier_create(run->model.network, run->model.devices[0], &options,
                                        arguments->batch == 0, error);
    if (!run->classifier || !report_start(&run->report, arguments->threads, error))
        return false;
    catch_stop_signals(false);
    progress_start(run->count.videos ? "frames" : "pictures",
                   run->report.files.resume ? 0 : frame_total(run->count));
    Frame **frames = NEW_ARRAY(Frame *, classifier_batch(run->classifier));
    bool ok = true;
    while (ok && !run->frames_ended)
        ok = classify_batch(run, frames, error);
    free(frames);
    return ok;
}

static bool run_classify(const Arguments *arguments, Error *error) {
    Run run = {.arguments = arguments,
               .report = {.names = &run.model.names,
                          .listener = &terminal_listener,
                          .files.resume = ((const ClassifyOptions *)arguments->own)->resume,
                          .results = {result_formats[arguments->format], arguments->out}}};
    bool ok = report_plan(&run.report, error) && open_model_for_inputs(&run, error) &&
              classify_all(&run, error);
    Error ignored;
    ok = report_finish(&run.report, ok ? error : &ignored) && ok &&
         report_check_failures(&run.report, error);
    classifier_free(run.classifier);
    frames_close(run.frames);
    inputs_close(run.inputs);
    model_free(&run.model);
    return ok;
}

static const Option classify_options[] = {
    OPTION("--top", "N", parse_int, ClassifyOptions, top, .fallback = "5", .least = 1,
           .most = INT_MAX, .help = "How many classes to give, the likeliest first"),
    FLAG_OPTION("--resume", ClassifyOptions, resume,
                "Continue an interrupted run from what --out holds"),
    {0},
};

const Command classify_command = {
    .name = "classify",
    .operands = "CFG WEIGHTS INPUT...",
    .summary = "Say what each picture shows",
    .details =
        "An INPUT is as for nn detect. Each picture is scaled until its shorter side has the\n"
        "network's width, and its centre is classified.\n",
    .examples = "  nn classify tiny.cfg tiny.weights dog.jpg --top 3\n"
                "  nn classify tiny.cfg tiny.weights photos --format jsonl --out classes.jsonl\n",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .shared = TAKES_RUNTIME | TAKES_CALIBRATE | TAKES_NAMES | TAKES_OUT | TAKES_SHARD | TAKES_KEEP |
              TAKES_DECODER | TAKES_EVERY | TAKES_MODEL,
    .model = {.inputs_follow = true},
    .out = OUT_RESULTS,
    .formats = FORMAT_BIT(FORMAT_JSONL) | FORMAT_BIT(FORMAT_CSV),
    .options = classify_options,
    .own_size = sizeof(ClassifyOptions),
    .run = run_classify,
};
