#include "cli/eval_classifier.h"

#include "base/alloc.h"
#include "base/json.h"
#include "cli/terminal.h"

enum { TOP = 5 };

static void print_row(FILE *stream, const Hits *hits, const char *name) {
    if (hits->pictures > 0)
        fprintf(stream, "%8d  %6.4f  %6.4f  %s\n", hits->pictures,
                hit_rate(hits->first, hits->pictures), hit_rate(hits->among_top, hits->pictures),
                name);
}

static void print_text(FILE *stream, const Accuracy *accuracy, const Names *names) {
    fputs("pictures   top-1   top-5  class\n", stream);
    for (int i = 0; i < names->count; i++)
        print_row(stream, &accuracy->classes[i], names->items[i]);
    print_row(stream, &accuracy->overall, "(all)");
}

static void add_hits(cJSON *object, const Hits *hits) {
    json_add_rounded(object, "top1", hit_rate(hits->first, hits->pictures));
    json_add_rounded(object, "top5", hit_rate(hits->among_top, hits->pictures));
    cJSON_AddNumberToObject(object, "pictures", hits->pictures);
}

static void print_json(FILE *stream, const Accuracy *accuracy, const Names *names) {
    cJSON *document = cJSON_CreateObject();
    add_hits(document, &accuracy->overall);
    cJSON_AddNumberToObject(document, "failed_pictures", accuracy->failures);
    cJSON *classes = cJSON_AddArrayToObject(document, "classes");
    for (int i = 0; i < names->count; i++) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(classes, item);
        cJSON_AddNumberToObject(item, "class_id", i);
        cJSON_AddStringToObject(item, "name", names->items[i]);
        add_hits(item, &accuracy->classes[i]);
    }
    json_print_document(stream, document);
}

static void show_progress(int done) {
    progress_update(done, NULL);
}

bool accuracy_with_progress(const Arguments *arguments, const Model *model, const Dataset *dataset,
                            int top, Accuracy *accuracy, Error *error) {
    AccuracyOptions options = {program_options_from(arguments, 0, TUNING_AUTO), top, show_progress};
    progress_start("pictures", dataset->count);
    bool ok =
        measure_accuracy(model->network, model->devices[0], dataset, &options, accuracy, error);
    progress_clear();
    return ok;
}

bool check_accuracy(const Accuracy *accuracy, Error *error) {
    return accuracy->failures == 0 ||
           FAIL(error, "%d of %d pictures failed, and count as wrong: %s", accuracy->failures,
                accuracy->overall.pictures, accuracy->first_failure.message);
}

bool score_classifier(const Arguments *arguments, const Model *model, const Dataset *dataset,
                      const Names *names, Error *error) {
    if (arguments->decoder == DECODER_GPU)
        return FAIL(error, "--decoder gpu: the CPU decodes a classifier's data set; leave it out");
    Accuracy accuracy;
    if (!accuracy_with_progress(arguments, model, dataset, TOP, &accuracy, error))
        return false;
    (arguments->format == FORMAT_JSON ? print_json : print_text)(arguments->stream, &accuracy,
                                                                 names);
    free(accuracy.classes);
    return check_accuracy(&accuracy, error);
}
