#include "cli/eval.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/eval_classifier.h"
#include "cli/eval_results.h"
#include "cli/terminal.h"
#include "detect/scored_set.h"
#include "output/html_report.h"
#include "output/score_charts.h"

typedef struct {
    const char *coco, *points;
    float thresh;
    int split;
    bool letterbox, tile;
} EvalSettings;

static const char *const point_names[] = {"all", "11", "101", NULL};

static const char *const split_choices[] = {"train", "valid", "test", "all", NULL};

static bool parse_points(const Option *option, const char *text, void *field, Error *error) {
    int choice;
    return parse_choice(option, text, &choice, error) && parse_text(option, text, field, error);
}

static const Option eval_options[] = {
    OPTION("--split", "SPLIT", parse_choice, EvalSettings, split, .choices = split_choices,
           .fallback = "valid", .help = "The pictures to score"),
    FLAG_OPTION("--tile", EvalSettings, tile,
                "Look at overlapping tiles, as nn detect --tile does"),
    OPTION("--points", "POINTS", parse_points, EvalSettings, points, .choices = point_names,
           .help = "Recalls that AP50 samples (default: all, or 101 with --coco)"),
    OPTION("--coco", "FILE", parse_text, EvalSettings, coco, .path = PATH_READ,
           .help = "Score against COCO annotations, by COCO's rules"),
    OPTION("--thresh", "NUMBER", parse_float, EvalSettings, thresh, .fallback = "0.25", .most = 1,
           .help = "Confidence for precision, recall, F1 and the confusion matrix"),
    FLAG_OPTION("--letterbox", EvalSettings, letterbox,
                "Keep each picture's proportions, as letter_box=1 in the cfg does"),
    {0},
};

static void show_progress(int done) {
    progress_update(done, NULL);
}

bool evaluate_with_progress(const Model *model, const Dataset *dataset, EvaluationOptions options,
                            Evaluation *evaluation, Error *error) {
    options.progress = show_progress;
    progress_start("pictures", dataset->count);
    bool ok = evaluate(model->network, model->devices[0], dataset, &options, evaluation, error);
    progress_clear();
    return ok;
}

bool check_evaluation(const Evaluation *evaluation, const Dataset *dataset, Error *error) {
    if (evaluation->failures > 0)
        return FAIL(error, "%d of %d pictures failed, and their objects count as missed: %s",
                    evaluation->failures, dataset->count, evaluation->first_failure.message);
    return evaluation->scores.labelled_class_count > 0 ||
           FAIL(error, "%s: its pictures have no labelled object, so there is nothing to score",
                dataset->list);
}

static bool write_report(const Arguments *arguments, const ScoredSet *set,
                         const EvalResults *results, Error *error) {
    const ModelSource *source = &arguments->model;
    char *path = path_join(arguments->out, HTML_REPORT_NAME);
    char *subtitle = must_format("Split: %s. Model: %s.", results->split,
                                 source->weights ? source->weights
                                 : source->path  ? source->path
                                                 : "built-in");
    HtmlReport report = {arguments->operands.items[0], subtitle, set->names, set->dataset,
                         .scores = &results->evaluation->scores};
    bool ok = score_charts_write(report.scores, set->names, arguments->out, error) &&
              html_report_write(&report, path, error);
    if (ok && arguments->format == FORMAT_TEXT)
        fprintf(arguments->stream, "The report is %s\n", path);
    free(subtitle);
    free(path);
    return ok;
}

static bool score_detector(const Arguments *arguments, const Model *model, const ScoredSet *set,
                           Error *error) {
    const EvalSettings *own = arguments->own;
    const char *points = own->points ? own->points : own->coco ? "101" : "all";
    EvaluationOptions options =
        evaluation_defaults(model->network, program_options_from(arguments, 0, TUNING_AUTO));
    options.detector.nms_threshold = nms_threshold_for(arguments, model->network);
    options.decoder = arguments->decoder;
    options.detector.letterbox |= own->letterbox;
    options.score.points = (int)strtol(points, NULL, 10); // "all" gives ALL_POINTS
    options.score.threshold = own->thresh;
    options.score.coco = own->coco != NULL;
    options.tiles = own->tile;
    options.class_map = set->class_map;
    options.class_count = set->names->count;

    Evaluation evaluation;
    if (!evaluate_with_progress(model, set->dataset, options, &evaluation, error))
        return false;
    EvalResults results = {&evaluation, &options, set->names, points, split_choices[own->split]};
    (arguments->format == FORMAT_JSON ? print_scores_json : print_scores_text)(arguments->stream,
                                                                               &results);
    bool ok = (!arguments->out || write_report(arguments, set, &results, error)) &&
              check_evaluation(&evaluation, set->dataset, error);
    scores_free(&evaluation.scores);
    return ok;
}

// With a .data file, a cfg's classes and those of --names are the file's, in their order.
static bool takes_classes_by_number(const Arguments *arguments, const DataFile *data) {
    return !data->is_export && (arguments->model.weights || arguments->names || !data->names);
}

static bool score_model(const Arguments *arguments, const DataFile *data, const Model *model,
                        Error *error) {
    const EvalSettings *own = arguments->own;
    bool is_classifier = !network_last_head(model->network);
    if (is_classifier && (own->coco || own->points || own->letterbox || own->tile ||
                          arguments->out || data->is_export))
        return FAIL_AS(error, ERROR_USAGE,
                       "%s is a classifier, and takes a .data file; exports, --coco, --points, "
                       "--letterbox, --tile and charts are for detectors",
                       model->network->cfg->path);
    ScoredSetRequest request = {
        data,           own->split,    own->coco,
        model->network, &model->names, is_classifier || takes_classes_by_number(arguments, data)};
    ScoredSet set;
    bool ok = scored_set_open(&set, &request, error) &&
              (!arguments->out || make_folders(arguments->out, error)) &&
              (is_classifier
                   ? score_classifier(arguments, model, set.dataset,
                                      arguments->names ? &model->names : &set.splits.names, error)
                   : score_detector(arguments, model, &set, error));
    scored_set_free(&set);
    return ok;
}

static bool run_eval(const Arguments *arguments, Error *error) {
    DataFile *data = data_file_read(arguments->operands.items[0], error);
    if (!data)
        return false;
    const EvalSettings *own = arguments->own;
    bool takes_names = own->coco || takes_classes_by_number(arguments, data);
    ModelRequest request = {.source = arguments->model,
                            .names = takes_names ? data_file_names(data) : NULL,
                            .needs_names = true};
    Model model;
    bool ok = model_load(&model, arguments, request, error);
    if (ok) {
        ok = score_model(arguments, data, &model, error);
        model_free(&model);
    }
    data_file_free(data);
    return ok;
}

const Command eval_command = {
    .name = "eval",
    .operands = "DATA [CFG WEIGHTS | MODEL.onnx]",
    .summary = "Score a model on a data set",
    .details =
        "DATA is a .data file, a data.yaml, a COCO file or the folder of an export. A detector\n"
        "gets its AP, and a classifier its top-1 and top-5 accuracy. With no model it scores\n"
        "the built-in one. --out is a folder for an HTML report and charts, or a .json or .txt\n"
        "file for the results.\n",
    .examples = "  nn eval aquarium --model run --split test --out report\n"
                "  nn eval cells.data cells.cfg run/cells_best.weights\n"
                "  nn eval coco.data yolov4.cfg yolov4.weights --coco instances_val2017.json\n",
    .least_operands = 1,
    .most_operands = 1,
    .shared = TAKES_OUT | TAKES_NAMES | TAKES_NMS | TAKES_RUNTIME | TAKES_CALIBRATE |
              TAKES_DECODER | TAKES_MODEL,
    .model = {.position = 1, .is_optional = true},
    .out = OUT_FOLDER,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .options = eval_options,
    .own_size = sizeof(EvalSettings),
    .run = run_eval,
};
