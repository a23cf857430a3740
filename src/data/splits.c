#include "data/splits.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/class_labels.h"
#include "data/export.h"
#include "data/split_checks.h"

typedef struct {
    const DataFile *data;
    const Network *network;
    unsigned parts;
    bool is_classifier;
    int classes;  // 0 if nothing says
    Names labels; // what a classifier's paths are matched with; none after a fault
    Splits splits;
} Reading;

#define DATA_FAULT(reading, severity, key, ...)                                                    \
    faults_add(&(reading)->splits.faults, severity, (reading)->data->path,                         \
               line_of((reading)->data, key), __VA_ARGS__)

static int line_of(const DataFile *data, const char *key) {
    const CfgEntry *entry = cfg_find(data->section, key);
    return entry ? entry->line : 0;
}

// The path that a key gives, or NULL after a fault.
static const char *existing_file(Reading *reading, const char *key) {
    const CfgEntry *entry = cfg_find(reading->data->section, key);
    if (!entry)
        DATA_FAULT(reading, FAULT_ERROR, key,
                   "%s= is not set; add a line such as %s=%s.txt that names a list of pictures",
                   key, key, key);
    else if (!path_exists(entry->value))
        DATA_FAULT(reading, FAULT_ERROR, key,
                   "%s=%s: there is no such file; give its path from the working directory or "
                   "from this file's folder",
                   key, entry->value);
    else
        return entry->value;
    return NULL;
}

// None after a fault.
static Names read_names(Reading *reading, const char *key) {
    Faults *faults = &reading->splits.faults;
    const char *path = existing_file(reading, key);
    Names names = {0};
    Error error;
    if (path && !names_read(&names, path, &error)) {
        faults_add_error(faults, path, &error);
    } else if (path && reading->classes == 0) {
        reading->classes = names.count;
    } else if (path && names.count > reading->classes && reading->network) {
        faults_add(faults, FAULT_WARNING, path, 0,
                   "it has %d names, but %s has %d classes; check that they belong together",
                   names.count, reading->network->cfg->path, reading->classes);
        while (names.count > reading->classes)
            free(names.items[--names.count]);
    } else if (path && names.count > reading->classes && !reading->network &&
               !reading->is_classifier) {
        DATA_FAULT(reading, FAULT_WARNING, "classes",
                   "classes=%d, but %s has %d names; make them agree", reading->classes, path,
                   names.count);
        reading->classes = names.count;
    } else if (path && names.count != reading->classes) {
        faults_add(faults, FAULT_ERROR, path, 0,
                   "it has %d names, but %s has %d classes; write one name a line for each class",
                   names.count,
                   reading->network ? reading->network->cfg->path : reading->data->path,
                   reading->classes);
        names_free(&names);
    }
    return names;
}

static Names read_folder_names(Reading *reading) {
    const char *list = reading->data->train ? reading->data->train : reading->data->valid;
    Faults reported_later = {0};
    Dataset dataset = list ? dataset_read_list(list, &reported_later) : (Dataset){0};
    Names names = dataset_folder_names(&dataset);
    if (names.count != reading->classes) {
        DATA_FAULT(reading, FAULT_ERROR, "labels",
                   "labels= is not set, and the pictures lie in %d folders, not one for each of %d "
                   "classes; give the cfg's last layer %d outputs, or add a line such as "
                   "labels=labels.txt, for a file with a label a line",
                   names.count, reading->classes, names.count);
        names_free(&names);
    }
    dataset_free(&dataset);
    faults_free(&reported_later);
    return names;
}

static void read_classes(Reading *reading) {
    const DataFile *data = reading->data;
    const Network *network = reading->network;
    Names *names = &reading->splits.names;
    reading->is_classifier = network ? !network_last_head(network) : data->labels != NULL;
    reading->classes = network ? network_output_classes(network) : data->classes;
    if (data_file_names(data))
        *names = read_names(reading, data->names ? "names" : "labels");
    else if (reading->is_classifier)
        *names = read_folder_names(reading);
    // Darknet takes the cfg's count. Where the names agree with that, the key is merely stale.
    if (network && data->classes && data->classes != reading->classes)
        DATA_FAULT(reading,
                   !(reading->parts & SPLITS_TRAIN) ||
                           (names->count && reading->splits.faults.count == 0)
                       ? FAULT_WARNING
                       : FAULT_ERROR,
                   "classes", "classes=%d, but %s has %d classes; make them agree", data->classes,
                   network->cfg->path, reading->classes);
    if (reading->is_classifier)
        reading->labels =
            data->names && data->labels ? read_names(reading, "labels") : names_copy(names);
    if (names->count == 0) {
        names_free(names);
        *names = names_numbered(reading->classes);
    }
}

static Dataset read_set(Reading *reading, const char *key, unsigned parts) {
    Faults *faults = &reading->splits.faults;
    const char *list = existing_file(reading, key);
    if (!list)
        return (Dataset){0};
    Dataset dataset = dataset_read_list(list, faults);
    if (parts & SPLITS_PICTURES)
        dataset_check_pictures(&dataset, faults);
    if ((parts & SPLITS_LABELS) && !reading->is_classifier)
        dataset_read_boxes(&dataset, reading->classes, faults);
    else if ((parts & SPLITS_LABELS) && reading->labels.count > 0)
        dataset_read_classes(&dataset, &reading->labels, faults);
    return dataset;
}

// The difficult list runs parallel to the scored one.
static void read_difficult(Reading *reading, Dataset *scored) {
    Dataset difficult = read_set(reading, "difficult", SPLITS_LABELS);
    if (difficult.count > 0 && scored->count > 0 && difficult.count != scored->count)
        DATA_FAULT(reading, FAULT_ERROR, "difficult",
                   "%s has %d lines and %s has %d; give each picture its line in both",
                   difficult.list, difficult.count, scored->list, scored->count);
    for (int i = 0; i < min_int(difficult.count, scored->count); i++) {
        scored->samples[i].ignored = difficult.samples[i].truths;
        difficult.samples[i].truths = (Truths){0};
    }
    dataset_free(&difficult);
}

static void read_lists(Reading *reading) {
    const DataFile *data = reading->data;
    Splits *splits = &reading->splits;
    unsigned parts = reading->parts;
    read_classes(reading);
    bool scores_train = data->train && (!data->valid || strcmp(data->valid, data->train) == 0);
    if ((parts & SPLITS_TRAIN) || ((parts & SPLITS_SCORED) && scores_train))
        splits->train = read_set(reading, "train", parts);
    if ((parts & SPLITS_SCORED) && !scores_train)
        splits->valid = read_set(reading, "valid", parts);
    if ((parts & SPLITS_TEST) && data->test)
        splits->test = read_set(reading, "test", parts);
    if ((parts & SPLITS_SCORED) && (parts & SPLITS_LABELS) && data->difficult)
        read_difficult(reading, splits_scored(splits));
}

static void read_export(Reading *reading) {
    Splits *splits = &reading->splits;
    const Network *network = reading->network;
    export_read(splits, reading->data->path);
    reading->classes = splits->names.count;
    if (network && splits->faults.errors == 0 &&
        network_output_classes(network) != reading->classes)
        DATA_FAULT(reading, FAULT_ERROR, "classes",
                   "it has %d classes, but %s has %d; make them agree, or train with no cfg, so "
                   "that nn fits the network",
                   reading->classes, network->cfg->path, network_output_classes(network));
    // A set with one split is used for whatever is asked, however that split is named.
    Dataset *only = splits->valid.count ? &splits->valid : &splits->test;
    Dataset *wanted = reading->parts & SPLITS_TRAIN ? &splits->train : &splits->valid;
    if (splits->train.count == 0 && wanted->count == 0 &&
        (reading->parts & (SPLITS_TRAIN | SPLITS_SCORED))) {
        Dataset empty = *wanted;
        *wanted = *only;
        *only = empty;
    }
    static const unsigned asked[] = {SPLITS_TRAIN, SPLITS_SCORED, SPLITS_TEST};
    for (SplitKind split = 0; split < SPLIT_UNNAMED; split++)
        if ((reading->parts & SPLITS_PICTURES) && (reading->parts & asked[split]))
            dataset_check_pictures(splits_get(splits, split), &splits->faults);
}

static void hold_out(Reading *reading) {
    Splits *splits = &reading->splits;
    int pictures = splits->train.count;
    hold_out_tenth(&splits->train, &splits->valid);
    splits->held_out = splits->valid.count > 0;
    if (splits->held_out && splits->faults.errors == 0)
        note("%s has no validation split, so a seeded tenth is held out: %d of %d pictures",
             reading->data->path, splits->valid.count, pictures);
}

Splits splits_read(const DataFile *data, const Network *network, unsigned parts) {
    Reading reading = {data, network, parts, .splits = {.format = "Darknet", .group_class = -1}};
    Splits *splits = &reading.splits;
    (data->is_export ? read_export : read_lists)(&reading);
    if ((data->is_export || data->in_folder || (parts & SPLITS_HOLD_OUT)) && !data->valid &&
        splits->valid.count == 0 && !(parts & SPLITS_WHOLE))
        hold_out(&reading);
    if ((parts & SPLITS_TRAIN) && (parts & SPLITS_LABELS) && splits->train.count > 0) {
        check_coverage(splits);
        check_leaks(splits);
        if (network && network_last_head(network))
            check_crowding(splits, network_box_limit(network));
    }
    bool has_label_files = data->is_export ? strcmp(splits->format, "YOLO") == 0
                                           : (parts & SPLITS_LABELS) && !reading.is_classifier;
    if (has_label_files)
        check_shared_labels(splits);
    names_free(&reading.labels);
    return *splits;
}

void splits_free(Splits *splits) {
    names_free(&splits->names);
    dataset_free(&splits->train);
    dataset_free(&splits->valid);
    dataset_free(&splits->test);
    faults_free(&splits->faults);
}

Dataset *splits_get(Splits *splits, SplitKind split) {
    return split == SPLIT_TRAIN   ? &splits->train
           : split == SPLIT_VALID ? &splits->valid
                                  : &splits->test;
}

Dataset *splits_scored(Splits *splits) {
    return splits->valid.list ? &splits->valid : &splits->train;
}
