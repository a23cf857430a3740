#include "cli/darknet/commands.h"
#include "cli/eval.h"
#include "data/splits.h"

static const Option map_flags[] = {
    OPTION("-points", "N", parse_int, Flags, points, .fallback = "0", .most = 10001,
           .help = "Recalls to sample: 11 for VOC2007, 101 for COCO, 0 for all"),
    OPTION("-iou_thresh", "OVERLAP", parse_float, Flags, iou_thresh, .fallback = "0.5", .most = 1,
           .help = "The IoU above which a detection matches an object"),
    OPTION("-thresh", "SCORE", parse_float, Flags, thresh, .fallback = "0.25", .most = 1,
           .help = "Confidence for TP, FP, FN, precision, recall and F1"),
    DEVICE_FLAGS,
    {0},
};

static void print_counts(FILE *stream, const Counts *counts, float threshold) {
    int found = counts->true_positives + counts->false_positives;
    fprintf(stream,
            "\n for conf_thresh = %1.2f, precision = %1.2f, recall = %1.2f, F1-score = %1.2f \n",
            threshold, counts->precision, counts->recall, counts->f1);
    fprintf(stream,
            " for conf_thresh = %1.2f, TP = %d, FP = %d, FN = %d, average IoU = %2.2f %% \n",
            threshold, counts->true_positives, counts->false_positives,
            counts->objects - counts->true_positives, 100 * counts->iou_sum / max_int(found, 1));
}

static void print_scores(FILE *stream, const Scores *scores, const Names *names) {
    const ScoreOptions *options = &scores->options;
    fprintf(stream, "\n detections_count = %zu, unique_truth_count = %d  \n", scores->detections,
            scores->overall.counts.objects);
    double mean = 0; // unlike nn eval's, over all classes
    for (int i = 0; i < scores->class_count; i++) {
        const Score *score = &scores->classes[i].score;
        double ap = score->counts.objects > 0 ? score->ap50 : 0;
        fprintf(stream, "class_id = %d, name = %s, ap = %2.2f%%   \t (TP = %d, FP = %d) \n", i,
                names->items[i], 100 * ap, score->counts.true_positives,
                score->counts.false_positives);
        mean += ap / scores->class_count;
    }
    print_counts(stream, &scores->overall.counts, options->threshold);
    fprintf(stream, "\n IoU threshold = %2.0f %%, ", 100 * options->iou_threshold);
    if (options->points == ALL_POINTS)
        fputs("used Area-Under-Curve for each unique Recall \n", stream);
    else
        fprintf(stream, "used %d Recall-points \n", options->points);
    fprintf(stream, " mean average precision (mAP@%0.2f) = %f, or %2.2f %% \n",
            options->iou_threshold, mean, 100 * mean);
}

static bool score(const Arguments *arguments, const DataFile *data, const Model *model,
                  Error *error) {
    const Flags *flags = arguments->own;
    if (flags->points == 1)
        return FAIL_AS(error, ERROR_USAGE, "-points 1: write 0, or 2 or more");
    EvaluationOptions options =
        evaluation_defaults(model->network, program_options_from(arguments, 0, TUNING_AUTO));
    options.score = (ScoreOptions){flags->points, flags->iou_thresh, flags->thresh, .coco = false};
    Splits splits = splits_read(data, model->network, SPLITS_SCORED | SPLITS_LABELS);
    const Dataset *dataset = splits_scored(&splits);
    Evaluation evaluation;
    bool ok = faults_allow_use(&splits.faults, error) &&
              evaluate_with_progress(model, dataset, options, &evaluation, error);
    if (ok) {
        print_heads(model->network);
        print_scores(arguments->stream, &evaluation.scores, &model->names);
        ok = check_evaluation(&evaluation, dataset, error);
        scores_free(&evaluation.scores);
    }
    splits_free(&splits);
    return ok;
}

static bool run_map(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, score, error);
}

const Command detector_map_command = {
    .name = "detector map",
    .operands = "DATA CFG WEIGHTS",
    .summary = "Score a detector on the valid list",
    .details = "As in Darknet, a class with no labelled object counts as 0 in the mean.\n",
    .examples =
        "  nn detector map obj.data yolo-obj.cfg backup/yolo-obj_best.weights -points 101\n",
    .least_operands = 3,
    .most_operands = 3,
    DARKNET_COMMAND(map_flags, run_map),
};
