#include "cli/eval_results.h"

#include "base/json.h"

static void print_row(FILE *stream, const Score *score, const char *name) {
    const Counts *counts = &score->counts;
    if (counts->objects > 0)
        fprintf(stream, "%7d  %6.4f  %6.4f  %9.4f  %6.4f  %6.4f  %s\n", counts->objects,
                score->ap50, score->ap, counts->precision, counts->recall, counts->f1, name);
    else if (counts->false_positives > 0)
        fprintf(stream, "%7d  %6s  %6s  %9.4f  %6s  %6s  %s\n", 0, "-", "-", 0., "-", "-", name);
}

void print_scores_text(FILE *stream, const EvalResults *results) {
    const Evaluation *evaluation = results->evaluation;
    const EvaluationOptions *options = results->options;
    const Scores *scores = &evaluation->scores;
    fputs("objects    AP50      AP  precision  recall      F1  class\n", stream);
    for (int i = 0; i < scores->class_count; i++)
        print_row(stream, &scores->classes[i].score, results->names->items[i]);
    print_row(stream, &scores->overall, "(all)");
    fprintf(stream,
            "\nAP50 %.4f, AP75 %.4f, AP %.4f: means over the %d classes with objects in %d "
            "pictures\n",
            scores->overall.ap50, scores->overall.ap75, scores->overall.ap,
            scores->labelled_class_count, scores->pictures);
    fprintf(stream, "Detections: threshold %g, NMS %g, pictures %s, boxes %s\n",
            options->detector.threshold, options->detector.nms_threshold,
            options->tiles                ? "tiled"
            : options->detector.letterbox ? "letterboxed"
                                          : "stretched",
            evaluation->clipped ? "clipped" : "not clipped");
    fprintf(stream,
            "AP50: %s matching, %s points. AP75 and AP (IoU 0.50 to 0.95): COCO's, 101 points\n",
            options->score.coco ? "COCO's" : "Darknet's", results->points);
    fprintf(stream, "Precision, recall and F1: confidence above %g, IoU %g\n",
            options->score.threshold, options->score.iou_threshold);
    fprintf(stream, "The best F1 is %.4f, with --thresh %g\n", scores->best_f1,
            scores->best_thresh);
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

void print_scores_json(FILE *stream, const EvalResults *results) {
    const Evaluation *evaluation = results->evaluation;
    const EvaluationOptions *options = results->options;
    const Scores *scores = &evaluation->scores;
    cJSON *document = cJSON_CreateObject();
    add_score(document, &scores->overall);
    cJSON_AddNumberToObject(document, "pictures", scores->pictures);
    cJSON_AddNumberToObject(document, "failed_pictures", evaluation->failures);
    json_add_rounded(document, "best_f1", scores->best_f1);
    json_add_rounded(document, "best_thresh", scores->best_thresh);
    cJSON *settings = cJSON_AddObjectToObject(document, "settings");
    cJSON_AddStringToObject(settings, "matching", options->score.coco ? "coco" : "darknet");
    cJSON_AddStringToObject(settings, "points", results->points);
    json_add_rounded(settings, "detection_thresh", options->detector.threshold);
    json_add_rounded(settings, "nms", options->detector.nms_threshold);
    json_add_rounded(settings, "thresh", options->score.threshold);
    cJSON_AddBoolToObject(settings, "letterbox", options->detector.letterbox);
    cJSON_AddBoolToObject(settings, "clipped", evaluation->clipped);
    cJSON_AddBoolToObject(settings, "tile", options->tiles);
    cJSON_AddStringToObject(settings, "split", results->split);
    cJSON *classes = cJSON_AddArrayToObject(document, "classes");
    for (int i = 0; i < scores->class_count; i++) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(classes, item);
        cJSON_AddNumberToObject(item, "class_id", i);
        cJSON_AddStringToObject(item, "name", results->names->items[i]);
        add_score(item, &scores->classes[i].score);
    }
    json_print_document(stream, document);
}
