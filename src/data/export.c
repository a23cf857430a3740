#include "data/export.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/random.h"
#include "data/survey.h"
#include "image/decode.h"

// COCO keeps its files in annotations/, beside the pictures' folders.
static char *root_of(const char *path) {
    if (path_is_folder(path)) {
        size_t length = strlen(path);
        while (length > 1 && path[length - 1] == '/')
            length--;
        return must_format("%.*s", (int)length, path);
    }
    char *folder = path_folder(path), *real = realpath(folder, NULL);
    bool is_aside = real && strcasecmp(path_name(real), "annotations") == 0;
    free(real);
    if (!is_aside || path_has_extension(path, "yaml yml"))
        return folder;
    char *above = strcasecmp(path_name(folder), "annotations") == 0 ? path_folder(folder)
                                                                    : path_join(folder, "..");
    free(folder);
    return above;
}

static int compare_samples(const void *a, const void *b) {
    return strcmp(((const Sample *)a)->path, ((const Sample *)b)->path);
}

static bool have_same_boxes(const Sample *a, const Sample *b) {
    return a->truths.count == b->truths.count &&
           (a->truths.count == 0 ||
            memcmp((const char *)a->truths.items, (const char *)b->truths.items,
                   (size_t)a->truths.count * sizeof(Truth)) == 0);
}

// Sorts by path, so that neither the file system's order nor the format changes a run.
static void drop_repeats(Dataset *set, Faults *faults) {
    if (set->count == 0)
        return;
    qsort(set->samples, (size_t)set->count, sizeof(Sample), compare_samples);
    int kept = 1;
    for (int i = 1; i < set->count; i++) {
        Sample *sample = &set->samples[i], *last = &set->samples[kept - 1];
        if (compare_samples(last, sample) != 0) {
            set->samples[kept++] = *sample;
            continue;
        }
        if (!have_same_boxes(last, sample))
            faults_add(faults, FAULT_ERROR, sample->path, 0,
                       "the picture is labelled twice, with different boxes; remove one entry, or "
                       "give the one annotation file that is meant");
        sample_free(sample);
    }
    set->count = kept;
}

// Pictures of no split are trained on, unless a split has them too, as beside an all.json. In a
// folder that is itself called valid or test, they are that split.
static void place_unnamed(Collection *collection) {
    Dataset *sets = collection->sets, *unnamed = &sets[SPLIT_UNNAMED];
    int counts[SPLIT_UNNAMED], named = 0;
    for (int split = 0; split <= SPLIT_UNNAMED; split++)
        drop_repeats(&sets[split], collection->faults);
    for (int split = 0; split < SPLIT_UNNAMED; split++)
        named += counts[split] = sets[split].count;
    const char *name = path_name(collection->root);
    SplitKind own = named ? SPLIT_UNNAMED : split_of_word(name, strlen(name));
    Dataset *target = &sets[own == SPLIT_UNNAMED ? SPLIT_TRAIN : own];
    for (int i = 0; i < unnamed->count; i++) {
        Sample *sample = &unnamed->samples[i];
        bool is_placed = false;
        for (int split = 0; split < SPLIT_UNNAMED; split++)
            is_placed |=
                counts[split] > 0 && bsearch(sample, sets[split].samples, (size_t)counts[split],
                                             sizeof(Sample), compare_samples);
        if (is_placed)
            sample_free(sample);
        else
            APPEND(target->samples, target->count, *sample);
    }
    unnamed->count = 0;
    drop_repeats(target, collection->faults);
}

static bool is_in_a_split(const Collection *collection, const char *path) {
    for (const Dataset *set = collection->sets; set < &collection->sets[SPLIT_UNNAMED]; set++)
        if (set->count > 0 && bsearch(&(Sample){.path = (char *)path}, set->samples,
                                      (size_t)set->count, sizeof(Sample), compare_samples))
            return true;
    return false;
}

static void report_unused_pictures(const Collection *collection) {
    const char *first = NULL;
    int count = 0;
    for (int i = 0; i < collection->tree.count; i++) {
        const char *path = collection->tree.paths[i];
        if (path_has_extension(path, PICTURE_EXTENSIONS " " UNREAD_PICTURE_EXTENSIONS) &&
            !is_mask(path + strlen(collection->root)) && !is_in_a_split(collection, path) &&
            count++ == 0)
            first = path;
    }
    if (count > 0 && collection->faults->errors == 0)
        faults_add(collection->faults, FAULT_WARNING, first, 0,
                   "%d of the folder's pictures, from this one on, have no labels that nn reads, "
                   "and are left out",
                   count);
}

void export_read(Splits *splits, const char *path) {
    Collection collection = {.root = root_of(path), .faults = &splits->faults};
    TextList files = {0};
    const ExportFormat *format = path_is_folder(path) ? survey_folder(&collection, &files)
                                                      : survey_file(&collection, path, &files);
    if (format) {
        splits->format = format->name;
        format->read(&collection, files);
    }
    free(files.items);
    splits->names = collection_finish_classes(&collection);
    splits->group_class = -1;
    for (int i = 0; i < collection.class_count; i++)
        splits->group_class = collection.classes[i]->is_group ? i : splits->group_class;
    place_unnamed(&collection);
    if (format && format->read != read_yolo_yaml && path_is_folder(path))
        report_unused_pictures(&collection);
    int pictures = 0;
    for (SplitKind split = 0; split < SPLIT_UNNAMED; split++) {
        Dataset *set = splits_get(splits, split);
        *set = collection.sets[split];
        set->list = set->count > 0 ? path : NULL;
        pictures += set->count;
        for (int i = 0; i < set->count; i++) {
            set->samples[i].is_exported = true;
            set->samples[i].has_crowds = format && format->has_crowds;
        }
        collection.sets[split] = (Dataset){0};
    }
    if (pictures == 0 && splits->faults.errors == 0)
        faults_add(&splits->faults, FAULT_ERROR, path, 0,
                   "none of its pictures was found; export again with the pictures, or put them "
                   "in %s",
                   collection.root);
    collection_free(&collection);
}

// Roboflow's augmented copies of a picture differ only after ".rf.", and must stay together.
static uint64_t draw_for(const Sample *sample) {
    const char *name = path_name(sample->path), *copy = strstr(name, ".rf.");
    size_t length = (size_t)((copy ? copy : path_extension(name)) - name);
    Random random = random_seeded(hash_bytes(HASH_START, name, length));
    return random_bits(&random);
}

static int compare_draws(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

void hold_out_tenth(Dataset *train, Dataset *valid) {
    int count = train->count, wanted = max_int((count + 5) / 10, 1);
    if (count < 2)
        return;
    uint64_t *draws = NEW_ARRAY(uint64_t, count);
    for (int i = 0; i < count; i++)
        draws[i] = draw_for(&train->samples[i]);
    qsort(draws, (size_t)count, sizeof *draws, compare_draws);
    uint64_t last = draws[wanted - 1];
    // Equal names go together, unless that would take much of the set.
    int most = count > 2 * wanted && draws[2 * wanted] > last ? count : wanted;
    free(draws);
    valid->list = train->list;
    train->count = 0;
    for (int i = 0; i < count; i++) {
        if (valid->count < most && draw_for(&train->samples[i]) <= last)
            APPEND(valid->samples, valid->count, train->samples[i]);
        else
            train->samples[train->count++] = train->samples[i];
    }
}
