#include "base/alloc.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/model.h"
#include "data/splits.h"
#include "train/checkpoint.h"
#include "train/setup.h"

static const char *const severity_names[] = {[FAULT_WARNING] = "warning", [FAULT_ERROR] = "error"};

typedef struct {
    Splits splits;
    long *train_objects, *valid_objects, *test_objects; // by class
    size_t memory_bytes; // that training takes; 0 if it was not tried
    int subdivisions;
} Findings;

static void check_output_folder(const Arguments *arguments, const DataFile *data, Faults *faults) {
    const char *folder = arguments->out ? arguments->out : data->backup;
    Error error;
    if (!folder || check_folder(folder, &error))
        return;
    const CfgEntry *entry = arguments->out ? NULL : cfg_find(data->section, "backup");
    faults_add(faults, FAULT_ERROR, entry ? data->path : folder, entry ? entry->line : 0, "%s",
               error.message);
}

static void try_training(const Arguments *arguments, const Model *model, Findings *results) {
    Splits *splits = &results->splits;
    TrainingSetup setup = {model->network, model->devices[0],
                           splits->faults.errors ? NULL : splits_scored(splits),
                           .program = program_options_from(arguments, 0, TUNING_NONE)};
    Error error;
    if (check_training_settings(setup.network, &error) && setup_build(&setup, &error)) {
        results->memory_bytes = setup.device->peak_bytes;
        results->subdivisions = setup.subdivisions;
    } else {
        faults_add_error(&splits->faults, setup.network->cfg->path, &error);
    }
    setup_free(&setup);
}

static void print_row(FILE *stream, const long *counts, bool has_test, const char *name) {
    for (int i = 0; i < 2 + has_test; i++)
        fprintf(stream, "%7ld  ", counts[i]);
    fprintf(stream, "%s\n", name);
}

static void print_text(FILE *stream, const Findings *results) {
    const Splits *splits = &results->splits;
    for (int i = 0; i < splits->faults.count; i++) {
        const Fault *fault = &splits->faults.items[i];
        fprintf(stream, fault->line ? "%s:%d: " : "%s: ", fault->file, fault->line);
        fprintf(stream, "%s: %s\n", severity_names[fault->severity], fault->message);
    }
    bool has_test = splits->test.count > 0;
    fprintf(stream, "%s  train    valid%s\n", splits->faults.count ? "\n" : "",
            has_test ? "     test" : "");
    print_row(stream, (long[]){splits->train.count, splits->valid.count, splits->test.count},
              has_test, "pictures");
    for (int i = 0; i < splits->names.count; i++)
        print_row(stream,
                  (long[]){results->train_objects[i], results->valid_objects[i],
                           results->test_objects[i]},
                  has_test, splits->names.items[i]);
    if (results->memory_bytes)
        fprintf(stream, "\nTraining takes %.0f MiB with subdivisions=%d.",
                mebibytes(results->memory_bytes), results->subdivisions);
    fprintf(stream, "\nErrors: %ld. Warnings: %ld.\n", splits->faults.errors,
            splits->faults.warnings);
}

static cJSON *add_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_split(cJSON *splits, const char *name, const Dataset *dataset) {
    if (dataset->count == 0)
        return;
    double objects = 0, ignored = 0;
    for (int i = 0; i < dataset->count; i++) {
        objects += dataset->samples[i].truths.count;
        ignored += dataset->samples[i].ignored.count;
    }
    cJSON *split = cJSON_AddObjectToObject(splits, name);
    cJSON_AddNumberToObject(split, "pictures", dataset->count);
    cJSON_AddNumberToObject(split, "objects", objects);
    if (ignored > 0)
        cJSON_AddNumberToObject(split, "ignored", ignored);
}

static void print_json(FILE *stream, const Findings *results) {
    const Splits *splits = &results->splits;
    cJSON *document = cJSON_CreateObject();
    cJSON_AddNumberToObject(document, "errors", (double)splits->faults.errors);
    cJSON_AddNumberToObject(document, "warnings", (double)splits->faults.warnings);
    cJSON *faults = cJSON_AddArrayToObject(document, "faults");
    for (int i = 0; i < splits->faults.count; i++) {
        const Fault *fault = &splits->faults.items[i];
        cJSON *item = add_object(faults);
        cJSON_AddStringToObject(item, "severity", severity_names[fault->severity]);
        cJSON_AddStringToObject(item, "file", fault->file);
        if (fault->line)
            cJSON_AddNumberToObject(item, "line", fault->line);
        cJSON_AddStringToObject(item, "message", fault->message);
    }
    cJSON_AddNumberToObject(document, "train_pictures", splits->train.count);
    cJSON_AddNumberToObject(document, "valid_pictures", splits->valid.count);
    cJSON *classes = cJSON_AddArrayToObject(document, "classes");
    for (int i = 0; i < splits->names.count; i++) {
        cJSON *item = add_object(classes);
        cJSON_AddNumberToObject(item, "class_id", i);
        cJSON_AddStringToObject(item, "name", splits->names.items[i]);
        cJSON_AddNumberToObject(item, "train_objects", (double)results->train_objects[i]);
        cJSON_AddNumberToObject(item, "valid_objects", (double)results->valid_objects[i]);
        if (splits->test.count > 0)
            cJSON_AddNumberToObject(item, "test_objects", (double)results->test_objects[i]);
    }
    cJSON *names = cJSON_AddArrayToObject(document, "class_names");
    for (int i = 0; i < splits->names.count; i++)
        cJSON_AddItemToArray(names, cJSON_CreateString(splits->names.items[i]));
    cJSON *sizes = cJSON_AddObjectToObject(document, "splits");
    add_split(sizes, "train", &splits->train);
    add_split(sizes, "valid", &splits->valid);
    add_split(sizes, "test", &splits->test);
    cJSON_AddBoolToObject(document, "held_out", splits->held_out);
    cJSON_AddStringToObject(document, "format", splits->format);
    if (results->memory_bytes) {
        json_add_rounded(document, "memory_mib", mebibytes(results->memory_bytes));
        cJSON_AddNumberToObject(document, "subdivisions", results->subdivisions);
    }
    json_print_document(stream, document);
}

static long *count_objects(const Dataset *dataset, int classes) {
    long *counts = NEW_ARRAY(long, classes);
    dataset_count_objects(dataset, classes, counts);
    return counts;
}

// A data set with only a valid list is one for scoring.
static bool check(const Arguments *arguments, const DataFile *data, const Model *model,
                  Error *error) {
    bool trains = data->train || !data->valid;
    unsigned parts = SPLITS_ALL & ~(trains ? 0 : SPLITS_TRAIN) & ~(data->valid ? 0 : SPLITS_SCORED);
    if (data->is_export || data->in_folder)
        parts |= SPLITS_SCORED | SPLITS_TEST;
    Findings results = {.splits = splits_read(data, model->network, parts)};
    Splits *splits = &results.splits;
    if (trains)
        check_output_folder(arguments, data, &splits->faults);
    if (trains && model->network)
        try_training(arguments, model, &results);
    results.train_objects = count_objects(&splits->train, splits->names.count);
    results.valid_objects = count_objects(&splits->valid, splits->names.count);
    results.test_objects = count_objects(&splits->test, splits->names.count);
    (arguments->format == FORMAT_JSON ? print_json : print_text)(arguments->stream, &results);
    long errors = splits->faults.errors;
    free(results.train_objects);
    free(results.valid_objects);
    free(results.test_objects);
    splits_free(splits);
    return errors == 0 ||
           FAIL(error, "%s has %ld error%s", data->path, errors, errors == 1 ? "" : "s");
}

static bool run_check(const Arguments *arguments, Error *error) {
    const TextList *operands = &arguments->operands;
    DataFile *data = data_file_read(operands->items[0], error);
    Model model = {0};
    bool ok =
        data &&
        (operands->count < 2 ||
         model_load(&model, arguments, (ModelRequest){.source.path = operands->items[1]}, error)) &&
        check(arguments, data, &model, error);
    model_free(&model);
    data_file_free(data);
    return ok;
}

const Command check_command = {
    .name = "check",
    .operands = "DATA [CFG]",
    .summary = "Find every fault of a data set, with its file and line",
    .details =
        "DATA is a .data file, a data.yaml, a COCO file or the folder of an export.\n"
        "It reads the lists, the pictures and the labels, and changes nothing. With a CFG it\n"
        "also compares the classes, fits training into the device's memory and tries an\n"
        "evaluation. --out is the folder that training is to use, or a .json or .txt file\n"
        "for the results.\n",
    .examples = "  nn check aquarium\n"
                "  nn check cells.data cells.cfg --format json\n",
    .least_operands = 1,
    .most_operands = 2,
    .shared = TAKES_OUT | (TAKES_RUNTIME & ~TAKES_BATCH),
    .out = OUT_FOLDER,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .run = run_check,
};
