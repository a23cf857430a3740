#include "base/alloc.h"
#include "cli/command.h"
#include "cli/model.h"
#include "formats/json.h"
#include "train/checkpoint.h"
#include "train/corpus.h"
#include "train/rig.h"

static const char *const severity_names[] = {[FAULT_WARNING] = "warning", [FAULT_ERROR] = "error"};

typedef struct {
    Corpus corpus;
    long *train_objects, *valid_objects; // by class
    size_t memory_bytes;                 // that training takes; 0 if it was not tried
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

static void try_training(const Arguments *arguments, const Model *model, Findings *findings) {
    Corpus *corpus = &findings->corpus;
    Rig rig = {model->network, model->devices[0],
               corpus->faults.errors ? NULL : corpus_scored(corpus),
               .program = program_options_from(arguments, 0, TUNING_NONE)};
    Error error;
    if (check_training_settings(rig.network, &error) && rig_build(&rig, &error)) {
        findings->memory_bytes = rig.device->peak_bytes;
        findings->subdivisions = rig.subdivisions;
    } else {
        faults_add_error(&corpus->faults, rig.network->cfg->path, &error);
    }
    trainer_free(rig.trainer);
}

static void print_text(const Findings *findings) {
    const Corpus *corpus = &findings->corpus;
    for (int i = 0; i < corpus->faults.count; i++) {
        const Fault *fault = &corpus->faults.items[i];
        printf(fault->line ? "%s:%d: " : "%s: ", fault->file, fault->line);
        printf("%s: %s\n", severity_names[fault->severity], fault->message);
    }
    printf("%s  train    valid\n%7d  %7d  pictures\n", corpus->faults.count ? "\n" : "",
           corpus->train.count, corpus->valid.count);
    for (int i = 0; i < corpus->names.count; i++)
        printf("%7ld  %7ld  %s\n", findings->train_objects[i], findings->valid_objects[i],
               corpus->names.items[i]);
    if (findings->memory_bytes)
        printf("\nTraining takes %.0f MiB with subdivisions=%d.", mebibytes(findings->memory_bytes),
               findings->subdivisions);
    printf("\nErrors: %ld. Warnings: %ld.\n", corpus->faults.errors, corpus->faults.warnings);
}

static cJSON *add_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static void print_json(const Findings *findings) {
    const Corpus *corpus = &findings->corpus;
    cJSON *document = cJSON_CreateObject();
    cJSON_AddNumberToObject(document, "errors", (double)corpus->faults.errors);
    cJSON_AddNumberToObject(document, "warnings", (double)corpus->faults.warnings);
    cJSON *faults = cJSON_AddArrayToObject(document, "faults");
    for (int i = 0; i < corpus->faults.count; i++) {
        const Fault *fault = &corpus->faults.items[i];
        cJSON *item = add_object(faults);
        cJSON_AddStringToObject(item, "severity", severity_names[fault->severity]);
        cJSON_AddStringToObject(item, "file", fault->file);
        if (fault->line)
            cJSON_AddNumberToObject(item, "line", fault->line);
        cJSON_AddStringToObject(item, "message", fault->message);
    }
    cJSON_AddNumberToObject(document, "train_pictures", corpus->train.count);
    cJSON_AddNumberToObject(document, "valid_pictures", corpus->valid.count);
    cJSON *classes = cJSON_AddArrayToObject(document, "classes");
    for (int i = 0; i < corpus->names.count; i++) {
        cJSON *item = add_object(classes);
        cJSON_AddNumberToObject(item, "class_id", i);
        cJSON_AddStringToObject(item, "name", corpus->names.items[i]);
        cJSON_AddNumberToObject(item, "train_objects", (double)findings->train_objects[i]);
        cJSON_AddNumberToObject(item, "valid_objects", (double)findings->valid_objects[i]);
    }
    if (findings->memory_bytes) {
        json_add_rounded(document, "memory_mib", mebibytes(findings->memory_bytes));
        cJSON_AddNumberToObject(document, "subdivisions", findings->subdivisions);
    }
    json_print_document(stdout, document);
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
    unsigned parts = CORPUS_ALL & ~(trains ? 0 : CORPUS_TRAIN) & ~(data->valid ? 0 : CORPUS_SCORED);
    Findings findings = {.corpus = corpus_read(data, model->network, parts)};
    Corpus *corpus = &findings.corpus;
    if (trains)
        check_output_folder(arguments, data, &corpus->faults);
    if (trains && model->network)
        try_training(arguments, model, &findings);
    findings.train_objects = count_objects(&corpus->train, corpus->names.count);
    findings.valid_objects = count_objects(&corpus->valid, corpus->names.count);
    (arguments->format == FORMAT_JSON ? print_json : print_text)(&findings);
    long errors = corpus->faults.errors;
    free(findings.train_objects);
    free(findings.valid_objects);
    corpus_free(corpus);
    return errors == 0 ||
           FAIL(error, "%s has %ld error%s", data->path, errors, errors == 1 ? "" : "s");
}

static bool run_check(const Arguments *arguments, Error *error) {
    const TextList *operands = &arguments->operands;
    DataFile *data = data_file_read(operands->items[0], error);
    Model model = {0};
    bool ok = data &&
              (operands->count < 2 ||
               model_load(&model, arguments, (ModelRequest){.cfg = operands->items[1]}, error)) &&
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
        "It reads the lists, the pictures and the labels, and changes nothing. With a CFG it\n"
        "also compares the classes, fits training into the device's memory and tries an\n"
        "evaluation. --out is the folder that training is to use, or a .json or .txt file\n"
        "for the results.\n",
    .examples = "  nn check cells.data\n"
                "  nn check cells.data cells.cfg --format json\n",
    .least_operands = 1,
    .most_operands = 2,
    .shared = TAKES_OUT | (TAKES_RUNTIME & ~TAKES_BATCH),
    .out = OUT_FOLDER,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .run = run_check,
};
