#include "data/split_checks.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

void check_coverage(Splits *splits) {
    long *counts = NEW_ARRAY(long, splits->names.count), total = 0;
    dataset_count_objects(&splits->train, splits->names.count, counts);
    for (int i = 0; i < splits->names.count; i++)
        total += counts[i];
    if (total == 0 && splits->names.count > 0 && splits->faults.errors == 0)
        faults_add(&splits->faults, FAULT_ERROR, splits->train.list, 0,
                   "every label file is empty, so there is nothing to learn; label the pictures");
    for (int i = 0; total > 0 && i < splits->names.count; i++)
        if (counts[i] == 0 && i != splits->group_class)
            faults_add(&splits->faults, FAULT_WARNING, splits->train.list, 0,
                       "no label has class %d (%s), so it cannot be learnt; add pictures of it", i,
                       splits->names.items[i]);
    free(counts);
}

void check_crowding(Splits *splits, int most) {
    const Dataset *train = &splits->train;
    for (const Sample *sample = train->samples; sample < train->samples + train->count; sample++)
        if (sample->truths.count > most)
            faults_add(&splits->faults, FAULT_WARNING, train->list, sample->line,
                       "%s has %d boxes, of which training sees %d at a time; raise max= in the "
                       "cfg's last head",
                       sample->path, sample->truths.count, most);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void check_leaks(Splits *splits) {
    size_t count = (size_t)splits->train.count;
    const char **trained = NEW_ARRAY(const char *, count);
    for (size_t i = 0; i < count; i++)
        trained[i] = splits->train.samples[i].path;
    qsort(trained, count, sizeof *trained, compare_paths);
    int leaks = 0, first = 0;
    for (int i = 0; i < splits->valid.count; i++)
        if (bsearch(&splits->valid.samples[i].path, trained, count, sizeof *trained,
                    compare_paths) &&
            leaks++ == 0)
            first = splits->valid.samples[i].line;
    if (leaks > 0)
        faults_add(&splits->faults, FAULT_WARNING, splits->valid.list, first,
                   "%d of its pictures, from this one on, are also in %s, which flatters the "
                   "score; keep each in one list",
                   leaks, splits->train.list);
    free(trained);
}

typedef struct {
    const char *path;
    bool is_scored;
} Listed;

static int compare_stems(const char *a, const char *b) {
    size_t length_a = (size_t)(path_extension(a) - a), length_b = (size_t)(path_extension(b) - b);
    int order = strncmp(a, b, min_size(length_a, length_b));
    return order ? order : (length_a > length_b) - (length_a < length_b);
}

static int compare_listed(const void *first, const void *second) {
    const Listed *a = first, *b = second;
    int order = compare_stems(a->path, b->path);
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : a->is_scored - b->is_scored;
}

void check_shared_labels(Splits *splits) {
    Listed *listed =
        NEW_ARRAY(Listed, splits->train.count + splits->valid.count + splits->test.count);
    size_t count = 0;
    for (SplitKind split = 0; split < SPLIT_UNNAMED; split++)
        for (int i = 0; i < splits_get(splits, split)->count; i++)
            listed[count++] =
                (Listed){splits_get(splits, split)->samples[i].path, split == SPLIT_VALID};
    qsort(listed, count, sizeof *listed, compare_listed);
    for (size_t i = 1; i < count; i++) {
        const Listed *last = &listed[i - 1];
        bool is_same = strcmp(last->path, listed[i].path) == 0;
        if (is_same && last->is_scored)
            faults_add(&splits->faults, FAULT_WARNING, splits->valid.list, 0,
                       "%s is listed twice, and so is scored twice; remove one line", last->path);
        else if (!is_same && compare_stems(last->path, listed[i].path) == 0)
            faults_add(&splits->faults, FAULT_WARNING, listed[i].path, 0,
                       "it takes its boxes from the same label file as %s; rename one of them",
                       last->path);
    }
    free(listed);
}
