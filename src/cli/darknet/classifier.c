// classifier predict and classifier valid.
#include "classify/classifier.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "cli/darknet/commands.h"
#include "cli/eval_classifier.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "data/splits.h"
#include "input/frames.h"

static const Option predict_flags[] = {
    OPTION("-t", "N", parse_int, Flags, t, .most = INT_MAX,
           .help = "How many classes to print (default: the DATA file's top=, or 1)"),
    DEVICE_FLAGS,
    {0},
};

static const Option valid_flags[] = {DEVICE_FLAGS, {0}};

static int top_of(const Arguments *arguments, const DataFile *data, const Model *model) {
    const Flags *flags = arguments->own;
    return clamp_int(flags->t ? flags->t : data->top, 1, model->names.count);
}

static bool predict_one(FILE *stream, Classifier *classifier, const Frame *frame,
                        const Names *names, int top, Error *error) {
    if (frame->input.problem)
        return FAIL(error, "%s", frame->input.problem);
    double start = clock_seconds();
    if (!classifier_run_pictures(classifier, &frame->picture, 1, error))
        return false;
    const ClassScore *scores = classifier_scores(classifier, 0, error);
    if (!scores)
        return false;
    print_timing(stream, frame->input.path, clock_seconds() - start);
    for (int i = 0; i < top; i++)
        fprintf(stream, "%s: %f\n", names->items[scores[i].class_id], scores[i].confidence);
    return true;
}

static bool predict(const Arguments *arguments, const DataFile *data, const Model *model,
                    Error *error) {
    const Network *network = model->network;
    ProgramOptions options = program_options_from(arguments, 1, TUNING_NONE);
    Classifier *classifier = classifier_create(network, model->devices[0], &options, false, error);
    if (!classifier)
        return false;
    InputSource source = input_source_of(arguments);
    Inputs *inputs = inputs_open(&source.input, 1, &(InputOptions){0});
    Frames *frames = frames_open(inputs, frame_options_for(arguments, model), error);
    bool is_open = frames != NULL;
    long failures = 0;
    for (Frame *frame; frames; frame_free(frame)) {
        fputs(source.prompt, stdout);
        fflush(stdout);
        if (!(frame = frames_next(frames)))
            break;
        if (!predict_one(arguments->stream, classifier, frame, &model->names,
                         top_of(arguments, data, model), error)) {
            print_error(error);
            failures++;
        }
    }
    frames_close(frames);
    inputs_close(inputs);
    classifier_free(classifier);
    return is_open && check_failures(failures, error);
}

static bool score(const Arguments *arguments, const DataFile *data, const Model *model,
                  Error *error) {
    Splits splits = splits_read(data, model->network, SPLITS_SCORED | SPLITS_LABELS);
    const Dataset *dataset = splits_scored(&splits);
    int top = top_of(arguments, data, model);
    Accuracy accuracy;
    bool ok = faults_allow_use(&splits.faults, error) &&
              accuracy_with_progress(arguments, model, dataset, top, &accuracy, error);
    if (ok) {
        // Darknet prints such a line for each picture, and this is its last.
        const Hits *hits = &accuracy.overall;
        printf("%d: top 1: %f, top %d: %f\n", hits->pictures - 1,
               hit_rate(hits->first, hits->pictures), top,
               hit_rate(hits->among_top, hits->pictures));
        free(accuracy.classes);
        ok = check_accuracy(&accuracy, error);
    }
    splits_free(&splits);
    return ok;
}

static bool run_predict(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, predict, error);
}

static bool run_valid(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, score, error);
}

const Command classifier_predict_command = {
    .name = "classifier predict",
    .operands = "DATA CFG WEIGHTS [IMAGE]",
    .summary = "Print a picture's likeliest classes",
    .details = "Without IMAGE it reads paths from standard input, one a line.\n",
    .examples = "  nn classifier predict imagenet1k.data tiny.cfg tiny.weights dog.jpg -t 5\n",
    .least_operands = 3,
    .most_operands = 4,
    DARKNET_COMMAND(predict_flags, run_predict),
};

const Command classifier_valid_command = {
    .name = "classifier valid",
    .operands = "DATA CFG WEIGHTS",
    .summary = "Score a classifier on the valid list",
    .examples = "  nn classifier valid cifar.data cifar.cfg backup/cifar_final.weights\n",
    .least_operands = 3,
    .most_operands = 3,
    DARKNET_COMMAND(valid_flags, run_valid),
};
