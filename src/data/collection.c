#include "data/collection.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "image/decode.h"

const FileTree *collection_tree(Collection *collection) {
    if (!collection->tree.by_stem)
        collection->tree = file_tree_read(collection->root, collection->faults);
    return &collection->tree;
}

static SplitKind split_below_root(const Collection *collection, const char *path, const char *end) {
    size_t root = strlen(collection->root);
    if (strncmp(path, collection->root, root) != 0 || path + root > end)
        return SPLIT_UNNAMED;
    return split_in_text(path + root, (size_t)(end - path) - root);
}

SplitKind collection_folder_split(const Collection *collection, const char *path) {
    return split_below_root(collection, path, path_name(path));
}

SplitKind collection_file_split(const Collection *collection, const char *path) {
    return split_below_root(collection, path, path + strlen(path));
}

static bool is_size(double pixels) {
    return pixels >= 1 && pixels <= MAX_PICTURE_PIXELS;
}

static bool measure_picture(Collection *collection, Annotation *annotation) {
    Sample sample = {.path = (char *)annotation->picture, .line = annotation->line};
    Faults reported_later = {0};
    dataset_check_pictures(&(Dataset){annotation->file, &sample, 1}, &reported_later);
    if (reported_later.errors > 0)
        faults_move(collection->faults, &reported_later);
    faults_free(&reported_later);
    annotation->width = sample.width;
    annotation->height = sample.height;
    return sample.width > 0;
}

static Truths truths_of(const Annotation *annotation, bool ignored, Faults *faults) {
    Label *labels = NEW_ARRAY(Label, annotation->outline_count);
    int count = 0;
    for (int i = 0; i < annotation->outline_count; i++) {
        const Outline *outline = &annotation->outlines[i];
        Bounds bounds = outline->bounds;
        if (outline->is_ignored != ignored)
            continue;
        if (isfinite(bounds.left + bounds.top + bounds.right + bounds.bottom))
            labels[count++] = (Label){
                {bounds_box(bounds, annotation->width, annotation->height), outline->class_id},
                outline->line};
        else
            faults_add(faults, FAULT_ERROR, annotation->file, outline->line,
                       "an object of %s lacks a coordinate, or has one that is no number; correct "
                       "it, or remove the object",
                       path_name(annotation->picture));
    }
    Truths truths = truths_from_labels(labels, count, FROM_ANNOTATIONS, annotation->file,
                                       path_name(annotation->picture), faults);
    free(labels);
    return truths;
}

// Converters that forget to scale leave boxes of a pixel in the corner.
static void check_units(const Annotation *annotation, Faults *faults) {
    double reach = 0;
    for (int i = 0; i < annotation->outline_count; i++)
        reach = fmax(reach, fmax(annotation->outlines[i].bounds.right,
                                 annotation->outlines[i].bounds.bottom));
    if (reach > 0 && reach < 1.5 && annotation->width > 16)
        faults_add(faults, FAULT_ERROR, annotation->file, annotation->outlines[0].line,
                   "the boxes of %s look like fractions of the picture; this format takes pixels",
                   path_name(annotation->picture));
}

static void add_sample(Collection *collection, Sample sample, SplitKind split) {
    if (split == SPLIT_UNNAMED)
        split = collection_folder_split(collection, sample.path);
    Dataset *set = &collection->sets[split];
    APPEND(set->samples, set->count, sample);
}

void collection_add(Collection *collection, Annotation *annotation) {
    bool has_size = is_size(annotation->width) && is_size(annotation->height);
    if (annotation->picture &&
        (has_size || annotation->outline_count == 0 || measure_picture(collection, annotation))) {
        check_units(annotation, collection->faults);
        Sample sample = {.path = must_strdup(annotation->picture),
                         .truths = truths_of(annotation, false, collection->faults),
                         .ignored = truths_of(annotation, true, collection->faults),
                         .labelled_width = has_size ? (int)annotation->width : 0,
                         .labelled_height = has_size ? (int)annotation->height : 0};
        add_sample(collection, sample, annotation->split);
    }
    free(annotation->outlines);
    annotation->outlines = NULL;
    annotation->outline_count = 0;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_folders(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    size_t length_a = (size_t)(path_name(a) - a), length_b = (size_t)(path_name(b) - b);
    int order = strncmp(a, b, min_size(length_a, length_b));
    return order ? order : (length_a > length_b) - (length_a < length_b);
}

void collection_add_unlabelled(Collection *collection, const char *extension) {
    char **labelled = NULL;
    size_t count = 0;
    for (const Dataset *set = collection->sets; set <= &collection->sets[SPLIT_UNNAMED]; set++)
        for (int i = 0; i < set->count; i++)
            APPEND(labelled, count, set->samples[i].path);
    if (count == 0)
        return;
    char **by_folder = memcpy(NEW_ARRAY(char *, count), labelled, count * sizeof *labelled);
    qsort(labelled, count, sizeof *labelled, compare_paths);
    qsort(by_folder, count, sizeof *by_folder, compare_folders);
    const FileTree *tree = collection_tree(collection);
    for (char **path = tree->paths; path < tree->paths + tree->count; path++) {
        if (!path_has_extension(*path, PICTURE_EXTENSIONS) ||
            bsearch(path, labelled, count, sizeof *labelled, compare_paths) ||
            !bsearch(path, by_folder, count, sizeof *by_folder, compare_folders))
            continue;
        char *other = extension ? find_other_label_file(*path) : NULL;
        if (other)
            faults_add(collection->faults, FAULT_WARNING, *path, 0,
                       "it is left out, as its labels in %s are not read with this set's .%s "
                       "files; save all in one format",
                       other, extension);
        else if (extension)
            faults_add(collection->faults, FAULT_WARNING, *path, 0,
                       "it has no .%s file, so it counts as having no objects; if it is not "
                       "labelled yet, move it away",
                       extension);
        if (!other)
            add_sample(collection, (Sample){.path = must_strdup(*path)}, SPLIT_UNNAMED);
        free(other);
    }
    free(labelled);
    free(by_folder);
}

static void keep_entry(void *entry) {
    (void)entry;
}

void collection_free(Collection *collection) {
    tdestroy(collection->classes_by_name, keep_entry);
    for (int i = 0; i < collection->class_count; i++) {
        free(collection->classes[i]->name);
        free(collection->classes[i]);
    }
    free(collection->classes);
    for (int i = 0; i <= SPLIT_UNNAMED; i++)
        dataset_free(&collection->sets[i]);
    file_tree_free(&collection->tree);
    free(collection->root);
}
