#include "data/coco_labels.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/class_match.h"
#include "data/coco_file.h"

static int *match_categories(const CocoTable *categories, const Names *names, const char *path) {
    Names own = {NEW_ARRAY(char *, categories->count), categories->count};
    for (int i = 0; i < own.count; i++)
        own.items[i] = categories->entries[i].name;
    int *classes = match_classes(&own, names);
    if (own.count == names->count)
        pair_other_classes(classes, &own, names, path);
    free(own.items);
    return classes;
}

static bool check_objects(const CocoFile *coco, const int *classes, Error *error) {
    for (int i = 0; i < coco->object_count; i++)
        if (classes[coco->objects[i].category_index] == NO_MATCH)
            return FAIL(error,
                        "the category \"%s\" is not among the class names; give them its spelling",
                        coco->categories.entries[coco->objects[i].category_index].name);
    return coco->object_count > 0 ||
           FAIL(error, "it has no \"annotations\", so there is nothing to score");
}

static bool label_sample(Sample *sample, const CocoEntry *image, const int *classes, Error *error) {
    if (image->object_count > 0 && !(image->width > 0 && image->height > 0))
        return FAIL(error, "the image %s needs a \"width\" and a \"height\"", image->name);
    sample->truths.count = sample->ignored.count = 0;
    for (int i = 0; i < image->object_count; i++) {
        const CocoObject *object = &image->objects[i];
        Truths *truths = object->is_crowd ? &sample->ignored : &sample->truths;
        APPEND(truths->items, truths->count,
               (Truth){bounds_box(object->bounds, image->width, image->height),
                       classes[object->category_index]});
    }
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(path_name(((const CocoEntry *)a)->name), path_name(((const CocoEntry *)b)->name));
}

static bool label_samples(Dataset *dataset, CocoTable *images, const int *classes, Error *error) {
    const CocoEntry *first = images->entries, *end = first + images->count;
    qsort(images->entries, (size_t)images->count, sizeof(CocoEntry), compare_names);
    for (Sample *sample = dataset->samples; sample < dataset->samples + dataset->count; sample++) {
        const CocoEntry *image = bsearch(&(CocoEntry){.name = sample->path}, first,
                                         (size_t)images->count, sizeof(CocoEntry), compare_names);
        bool repeated = image && ((image > first && !compare_names(image - 1, image)) ||
                                  (image + 1 < end && !compare_names(image + 1, image)));
        if (!image || repeated)
            return FAIL(error, "%s image has the file name %s (%s:%d); each picture needs just one",
                        image ? "more than one" : "no", path_name(sample->path), dataset->list,
                        sample->line);
        if (!label_sample(sample, image, classes, error))
            return false;
    }
    return true;
}

bool coco_read_labels(Dataset *dataset, const Names *names, const char *path, Error *error) {
    CocoFile coco;
    bool ok = coco_file_read(&coco, path, error);
    if (ok) {
        int *classes = match_categories(&coco.categories, names, path);
        ok = check_objects(&coco, classes, error) &&
             label_samples(dataset, &coco.images, classes, error);
        if (!ok)
            error_prepend(error, "%s: ", path);
        free(classes);
    }
    coco_file_free(&coco);
    return ok;
}
