#include "cli/eval.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/eval_classifier.h"
#include "cli/terminal.h"
#include "data/coco_labels.h"
#include "data/splits.h"
#include "output/score_charts.h"

typedef struct {
    const char *coco, *points;
    float thresh;
    bool letterbox;
} EvalSettings;

static const char *const point_names[] = {"all", "11", "101", NULL};

static bool parse_points(const Option *option, const char *text, void *field, Error *error) {
    int choice;
    return parse_choice(option, text, &choice, error) && parse_text(option, text, field, error);
}

static const Option eval_options[] = {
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

static void print_row(FILE *stream, const Score *score, const char *name) {
    const Counts *counts = &score->counts;
    if (counts->objects > 0)
        fprintf(stream, "%7d  %6.4f  %6.4f  %9.4f  %6.4f  %6.4f  %s\n", counts->objects,
                score->ap50, score->ap, counts->precision, counts->recall, counts->f1, name);
    else if (counts->false_positives > 0)
        fprintf(stream, "%7d  %6s  %6s  %9.4f  %6s  %6s  %s\n", 0, "-", "-", 0., "-", "-", name);
}

static void print_text(FILE *stream, const Scores *scores, const Names *names,
                       const EvaluationOptions *options, const char *points) {
    fputs("objects    AP50      AP  precision  recall      F1  class\n", stream);
    for (int i = 0; i < scores->class_count; i++)
        print_row(stream, &scores->classes[i].score, names->items[i]);
    print_row(stream, &scores->overall, "(all)");
    fprintf(stream,
            "\nAP50 %.4f, AP75 %.4f, AP %.4f: means over the %d classes with objects in %d "
            "pictures\n",
            scores->overall.ap50, scores->overall.ap75, scores->overall.ap,
            scores->labelled_class_count, scores->pictures);
    fprintf(stream, "Detections: threshold %g, NMS %g, pictures %s, boxes %s\n",
            options->detector.threshold, options->detector.nms_threshold,
            options->detector.letterbox ? "letterboxed" : "stretched",
            options->score.coco ? "clipped" : "not clipped");
    fprintf(stream,
            "AP50: %s matching, %s points. AP75 and AP (IoU 0.50 to 0.95): COCO's, 101 points\n",
            options->score.coco ? "COCO's" : "Darknet's", points);
    fprintf(stream, "Precision, recall and F1: confidence above %g, IoU %g\n",
            options->score.threshold, options->score.iou_threshold);
}

static void add_score(cJSON *object, const Score *score) {
    const Counts *counts = &score->counts;
    json_add_rounded(object, "ap50", score->ap50);
    json_add_rounded(object, "ap75", score->ap75);
    json_add_rounded(object, "ap", score->ap);
    json_add_rounded(object, "precision", counts->precision);
    json_add_rounded(object, "recall", counts->recall);
    json_add_rounded(object, "f1", counts->f1);
    cJSON_AddNumberToObject(object, "objects", counts->objects);
    cJSON_AddNumberToObject(object, "true_positives", counts->true_positives);
    cJSON_AddNumberToObject(object, "false_positives", counts->false_positives);
}

static void print_json(FILE *stream, const Evaluation *evaluation, const Names *names,
                       const EvaluationOptions *options, const char *points) {
    const Scores *scores = &evaluation->scores;
    cJSON *document = cJSON_CreateObject();
    add_score(document, &scores->overall);
    cJSON_AddNumberToObject(document, "pictures", scores->pictures);
    cJSON_AddNumberToObject(document, "failed_pictures", evaluation->failures);
    cJSON *settings = cJSON_AddObjectToObject(document, "settings");
    cJSON_AddStringToObject(settings, "matching", options->score.coco ? "coco" : "darknet");
    cJSON_AddStringToObject(settings, "points", points);
    json_add_rounded(settings, "detection_thresh", options->detector.threshold);
    json_add_rounded(settings, "nms", options->detector.nms_threshold);
    json_add_rounded(settings, "thresh", options->score.threshold);
    cJSON_AddBoolToObject(settings, "letterbox", options->detector.letterbox);
    cJSON_AddBoolToObject(settings, "clipped", options->score.coco);
    cJSON *classes = cJSON_AddArrayToObject(document, "classes");
    for (int i = 0; i < scores->class_count; i++) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(classes, item);
        cJSON_AddNumberToObject(item, "class_id", i);
        cJSON_AddStringToObject(item, "name", names->items[i]);
        add_score(item, &scores->classes[i].score);
    }
    json_print_document(stream, document);
}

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

static bool score_detector(const Arguments *arguments, const Model *model, const Dataset *dataset,
                           Error *error) {
    const EvalSettings *own = arguments->own;
    const char *points = own->points ? own->points : own->coco ? "101" : "all";
    EvaluationOptions options =
        evaluation_defaults(model->network, program_options_from(arguments, 0, TUNING_AUTO));
    options.detector.nms_threshold = arguments->nms;
    options.detector.letterbox |= own->letterbox;
    options.score.points = (int)strtol(points, NULL, 10); // "all" gives ALL_POINTS
    options.score.threshold = own->thresh;
    options.score.coco = own->coco != NULL;

    Evaluation evaluation;
    if (!evaluate_with_progress(model, dataset, options, &evaluation, error))
        return false;
    if (arguments->format == FORMAT_JSON)
        print_json(arguments->stream, &evaluation, &model->names, &options, points);
    else
        print_text(arguments->stream, &evaluation.scores, &model->names, &options, points);
    bool ok = (!arguments->out ||
               score_charts_write(&evaluation.scores, &model->names, arguments->out, error)) &&
              check_evaluation(&evaluation, dataset, error);
    scores_free(&evaluation.scores);
    return ok;
}

static bool score_model(const Arguments *arguments, const DataFile *data, const Model *model,
                        Error *error) {
    const EvalSettings *own = arguments->own;
    bool is_classifier = !network_last_head(model->network);
    if (is_classifier && (own->coco || own->points || own->letterbox || arguments->out))
        return FAIL_AS(
            error, ERROR_USAGE,
            "%s is a classifier; --coco, --points, --letterbox and charts are for detectors",
            model->network->cfg->path);
    Splits splits =
        splits_read(data, model->network, SPLITS_SCORED | (own->coco ? 0 : SPLITS_LABELS));
    Dataset *dataset = splits_scored(&splits);
    if (!data->valid && data->train)
        warning("%s has no valid=, so the training pictures are scored", data->path);
    bool ok =
        faults_allow_use(&splits.faults, error) &&
        (!own->coco || coco_read_labels(dataset, &model->names, own->coco, error)) &&
        (!arguments->out || make_folders(arguments->out, error)) &&
        (is_classifier ? score_classifier(arguments, model, dataset,
                                          arguments->names ? &model->names : &splits.names, error)
                       : score_detector(arguments, model, dataset, error));
    splits_free(&splits);
    return ok;
}

static bool run_eval(const Arguments *arguments, Error *error) {
    DataFile *data = data_file_read(arguments->operands.items[0], error);
    if (!data)
        return false;
    ModelRequest request = {
        .source = arguments->model, .names = data_file_names(data), .needs_names = true};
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
    .operands = "DATA [CFG WEIGHTS]",
    .summary = "Score a model on a data set's valid list",
    .details =
        "A detector gets its AP, and a classifier its top-1 and top-5 accuracy. With no CFG\n"
        "it scores the built-in model. --out is a folder for precision-recall curves and a\n"
        "confusion matrix, or a .json or .txt file for the results.\n",
    .examples = "  nn eval cells.data cells.cfg run/cells_best.weights --out charts\n"
                "  nn eval coco.data yolov4.cfg yolov4.weights --coco instances_val2017.json\n",
    .least_operands = 1,
    .most_operands = 1,
    .shared = TAKES_OUT | TAKES_NAMES | TAKES_NMS | TAKES_RUNTIME | TAKES_MODEL,
    .model = {.position = 1, .is_optional = true},
    .out = OUT_FOLDER,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .options = eval_options,
    .own_size = sizeof(EvalSettings),
    .run = run_eval,
};
