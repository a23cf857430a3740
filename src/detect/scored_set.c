#include "detect/scored_set.h"

#include "base/alloc.h"
#include "data/class_match.h"
#include "data/coco_labels.h"

static unsigned parts_for(const ScoredSetRequest *request) {
    const DataFile *data = request->data;
    unsigned labels = request->coco ? 0 : SPLITS_LABELS;
    if (request->split == ALL_SPLITS)
        return labels | SPLITS_SCORED | SPLITS_TEST | SPLITS_WHOLE |
               (data->train ? SPLITS_TRAIN : 0);
    return labels | (request->split == SPLIT_TRAIN   ? SPLITS_TRAIN
                     : request->split == SPLIT_VALID ? SPLITS_SCORED
                                                     : SPLITS_TEST | SPLITS_WHOLE);
}

static Dataset *join_splits(Splits *splits, const char *path) {
    Dataset all = {.list = path};
    for (SplitKind split = 0; split < SPLIT_UNNAMED; split++) {
        Dataset *set = splits_get(splits, split);
        for (int i = 0; i < set->count; i++) {
            set->samples[i].line = 0;
            APPEND(all.samples, all.count, set->samples[i]);
        }
        set->count = 0;
        dataset_free(set);
    }
    splits->valid = all;
    return &splits->valid;
}

static bool choose_pictures(ScoredSet *set, const ScoredSetRequest *request, Error *error) {
    Splits *splits = &set->splits;
    const char *path = request->data->path;
    set->dataset = request->split == ALL_SPLITS    ? join_splits(splits, path)
                   : request->split == SPLIT_VALID ? splits_scored(splits)
                                                   : splits_get(splits, request->split);
    if (set->dataset->count == 0)
        return FAIL(error, "%s has no %s split; choose another with --split", path,
                    request->split == ALL_SPLITS ? "labelled" : split_names[request->split]);
    if (request->split == SPLIT_VALID && splits->held_out)
        note("that tenth is scored; --split all scores every picture");
    else if (request->split == SPLIT_VALID && set->dataset == &splits->train &&
             !request->data->valid)
        warning("%s has no %s, so the training pictures are scored", path,
                request->data->is_export ? "validation split" : "valid=");
    return true;
}

// Objects of a class that the model lacks count as missed, so the score is that of the whole set.
static bool check_coverage(const ScoredSet *set, const ScoredSetRequest *request, Error *error) {
    const Names *names = set->names, *own = request->model_names;
    long *objects = NEW_ARRAY(long, names->count);
    dataset_count_objects(set->dataset, names->count, objects);
    bool *is_lacking = NEW_ARRAY(bool, names->count);
    int labelled = 0, lacking = 0;
    for (int i = 0; i < names->count; i++)
        labelled += is_lacking[i] = objects[i] > 0;
    for (int i = 0; i < own->count; i++)
        if (set->class_map[i] != NO_MATCH)
            is_lacking[set->class_map[i]] = false;
    for (int i = 0; i < names->count; i++)
        lacking += is_lacking[i];
    error_set(error, ERROR_GENERAL, "%s has %d classes, and the model %d; ", request->data->path,
              names->count, own->count);
    error_append(error, "the model has none called ");
    append_names(error, names, is_lacking);
    if (lacking > 0 && lacking < labelled)
        warning("%s, so those objects count as missed", error->message);
    error_append(error, ", since its own are ");
    append_names(error, own, NULL);
    error_append(error, ". Train on this set, or give the model the set's names with --names");
    free(objects);
    free(is_lacking);
    return lacking == 0 || lacking < labelled;
}

static bool match_by_name(ScoredSet *set, const ScoredSetRequest *request, Error *error) {
    const Names *names = &set->splits.names, *own = request->model_names;
    set->names = names;
    set->class_map = match_classes(own, names);
    // A .data file has always been taken to number its classes as the model does.
    if (own->count == names->count &&
        (!request->data->is_export || names_are_numbers(own) || names_are_numbers(names)))
        pair_other_classes(set->class_map, own, names, request->data->path);
    // Label files with no list of names: the last classes may have no objects.
    if (names_are_numbers(names) && names->count < own->count && request->data->is_export) {
        free(set->class_map);
        set->class_map = NULL;
        set->names = own;
        return true;
    }
    return check_coverage(set, request, error);
}

bool scored_set_open(ScoredSet *set, const ScoredSetRequest *request, Error *error) {
    *set = (ScoredSet){splits_read(request->data, request->by_number ? request->network : NULL,
                                   parts_for(request)),
                       .names = request->model_names};
    if (!faults_allow_use(&set->splits.faults, error) || !choose_pictures(set, request, error))
        return false;
    if (request->coco)
        return coco_read_labels(set->dataset, set->names, request->coco, error);
    return request->by_number || match_by_name(set, request, error);
}

void scored_set_free(ScoredSet *set) {
    splits_free(&set->splits);
    free(set->class_map);
}
