#include "data/dataset.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/moved_paths.h"
#include "image/decode.h"
#include "input/input_search.h"
#include "input/list.h"

// Samples are worked on in parallel in runs of this many, and their faults then joined in order.
enum { RUN = 1024 };

static bool list_folder(List *list, const char *folder, Error *error) {
    FoundFiles found = {0};
    find_input_files(&found, folder, &(InputOptions){0});
    *list = (List){0};
    bool ok = true;
    for (const FoundFile *file = found.items; file < found.items + found.count; file++) {
        ok = ok && (!file->problem || FAIL(error, "%s", file->problem));
        if (path_has_extension(file->path, PICTURE_EXTENSIONS))
            APPEND(list->entries, list->count, (ListEntry){must_strdup(file->path), 0});
    }
    found_files_free(&found);
    if (!ok)
        list_free(list);
    return ok;
}

Dataset dataset_read_list(const char *list_path, Faults *faults) {
    Dataset dataset = {.list = list_path};
    List list;
    Error error;
    if (!(path_is_folder(list_path) ? list_folder : list_read)(&list, list_path, &error)) {
        faults_add_error(faults, list_path, &error);
        return dataset;
    }
    if (list.count == 0)
        faults_add(faults, FAULT_ERROR, list_path, 0,
                   "the list is empty; write the path of one picture on each line");
    dataset.samples = NEW_ARRAY(Sample, list.count);
    dataset.count = list.count;
    for (int i = 0; i < list.count; i++)
        dataset.samples[i] = (Sample){.path = follow_move(list.entries[i].path, list_path),
                                      .line = list.entries[i].line};
    free(list.entries);
    return dataset;
}

void sample_free(Sample *sample) {
    free(sample->path);
    free(sample->truths.items);
    free(sample->ignored.items);
}

void dataset_free(Dataset *dataset) {
    for (int i = 0; i < dataset->count; i++)
        sample_free(&dataset->samples[i]);
    free(dataset->samples);
    *dataset = (Dataset){0};
}

typedef struct {
    const char *list;
    LabelRules rules;
} Context;

// Says whether the sample's file was there.
typedef bool (*Visit)(Sample *sample, const Context *context, Faults *faults);

static int visit_samples(Dataset *dataset, Visit visit, LabelRules rules, Faults *faults) {
    Context context = {dataset->list, rules};
    Faults *found = NEW_ARRAY(Faults, RUN);
    int present = 0;
    for (int first = 0; first < dataset->count; first += RUN) {
        int count = min_int(RUN, dataset->count - first);
#pragma omp parallel for schedule(dynamic, 4) reduction(+ : present)
        for (int i = 0; i < count; i++)
            present += visit(&dataset->samples[first + i], &context, &found[i]);
        for (int i = 0; i < count; i++)
            faults_move(faults, &found[i]);
    }
    free(found);
    return present;
}

static void report_unlabelled(const Sample *sample, const LabelPlaces *places, const char *list,
                              Faults *faults) {
    char *other = find_other_label_file(sample->path);
    if (other) {
        faults_add(faults, FAULT_WARNING, list, sample->line,
                   "%s counts as having no objects, as only .txt labels are read here, and not "
                   "%s; save them as YOLO, or give nn a folder in which all have that format",
                   sample->path, other);
        free(other);
        return;
    }
    Error tried = {0};
    for (int i = 0; i < places->count; i++)
        error_append(&tried, "%s%s", i ? ", " : "", places->paths[i]);
    faults_add(faults, FAULT_WARNING, list, sample->line,
               "%s has no label file (tried %s), so it counts as having no objects; if that is "
               "so, create an empty one",
               sample->path, tried.message);
}

static bool read_boxes(Sample *sample, const Context *context, Faults *faults) {
    LabelPlaces places = label_places(sample->path);
    const char *chosen = NULL;
    for (int i = 0; i < places.count; i++) {
        if (!path_exists(places.paths[i]))
            continue;
        if (chosen)
            faults_add(faults, FAULT_WARNING, places.paths[i], 0,
                       "it is not read, as the picture also has %s; remove one of them", chosen);
        else
            chosen = places.paths[i];
    }
    bool found = chosen != NULL;
    if (found)
        sample->truths = labels_read_by(chosen, context->rules, faults);
    else if (path_exists(sample->path))
        report_unlabelled(sample, &places, context->list, faults);
    label_places_free(&places);
    return found;
}

int dataset_read_labels(Dataset *dataset, LabelRules rules, Faults *faults) {
    int labelled = visit_samples(dataset, read_boxes, rules, faults);
    if (labelled == 0 && dataset->count > 0)
        faults_add(faults, FAULT_ERROR, dataset->list, dataset->samples[0].line,
                   "no picture of the list, from %s on, has a label file; put NAME.txt beside each "
                   "picture, or in a labels folder beside its images folder",
                   dataset->samples[0].path);
    return labelled;
}

void dataset_read_boxes(Dataset *dataset, int classes, Faults *faults) {
    dataset_read_labels(dataset, (LabelRules){.classes = classes}, faults);
}

// Boxes are fractions, so a picture may have been resized since it was labelled.
static void check_proportions(const Sample *sample, Faults *faults) {
    if (sample->labelled_width == 0 || sample->width == 0 || sample->truths.count == 0)
        return;
    double labelled = (double)sample->labelled_width / sample->labelled_height;
    double actual = (double)sample->width / sample->height;
    if (fabs(labelled / actual - 1) > 0.02)
        faults_add(faults, FAULT_WARNING, sample->path, 0,
                   "it is %dx%d upright, but was labelled as %dx%d, so its boxes may be misplaced; "
                   "%s",
                   sample->width, sample->height, sample->labelled_width, sample->labelled_height,
                   fabs(labelled * actual - 1) < 0.02
                       ? "if the tool ignored its EXIF orientation, remove that from the picture"
                       : "check that the labels are this picture's");
}

static bool check_picture(Sample *sample, const Context *context, Faults *faults) {
    if (!path_exists(sample->path)) {
        faults_add(faults, FAULT_ERROR, context->list, sample->line,
                   "%s: there is no such file; give its path from the working directory or from "
                   "the list's folder, or remove the line",
                   sample->path);
        return false;
    }
    Image image = {0};
    Error error;
    Decoding decoding = check_regular_file(sample->path, &error)
                            ? image_decode(sample->path, 1, &image, &error) // grey is the quickest
                            : DECODE_FAILED;
    if (decoding != DECODE_CLEAN)
        faults_add(faults, decoding == DECODE_FAILED ? FAULT_ERROR : FAULT_WARNING, context->list,
                   sample->line, "%s; replace the picture, or remove %s", error.message,
                   sample->line ? "the line" : "it");
    sample->width = image.width;
    sample->height = image.height;
    image_free(&image);
    check_proportions(sample, faults);
    return true;
}

void dataset_check_pictures(Dataset *dataset, Faults *faults) {
    visit_samples(dataset, check_picture, (LabelRules){0}, faults);
}

void dataset_count_objects(const Dataset *dataset, int classes, long *counts) {
    for (int i = 0; i < dataset->count; i++) {
        Truths truths = dataset->samples[i].truths;
        for (int j = 0; j < truths.count; j++)
            if (truths.items[j].class_id < classes)
                counts[truths.items[j].class_id]++;
    }
}

static void renumber(Truths truths, const int *numbers, int classes) {
    for (int i = 0; i < truths.count; i++)
        if (truths.items[i].class_id != ANY_CLASS && truths.items[i].class_id < classes)
            truths.items[i].class_id = numbers[truths.items[i].class_id];
}

void dataset_renumber(Dataset *dataset, const int *numbers, int classes) {
    for (int i = 0; i < dataset->count; i++) {
        renumber(dataset->samples[i].truths, numbers, classes);
        renumber(dataset->samples[i].ignored, numbers, classes);
    }
}
