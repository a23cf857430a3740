// COCO JSON: one file, or a file for each split.
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/coco_file.h"
#include "data/formats.h"

static int *add_categories(Collection *collection, const CocoTable *categories) {
    int *classes = NEW_ARRAY(int, categories->count);
    for (int i = 0; i < categories->count; i++) {
        const CocoEntry *category = &categories->entries[i];
        double rank = category->id.text ? 1e15 + i : category->id.number;
        classes[i] = collection_class(collection, category->name, rank);
    }
    // Roboflow puts the project's name first, as the supercategory of the rest.
    const char *parent = categories->entries[categories->count - 1].supercategory;
    if (categories->count > 1 && parent && strcmp(parent, categories->entries[0].name) == 0)
        collection->classes[classes[0]]->is_group = true;
    return classes;
}

static void add_images(Collection *collection, const CocoFile *coco, const char *file) {
    int *classes = add_categories(collection, &coco->categories);
    for (int i = 0; i < coco->images.count; i++) {
        const CocoEntry *image = &coco->images.entries[i];
        Annotation annotation = {file, image->line, .width = image->width, .height = image->height,
                                 .split = collection_file_split(collection, file)};
        for (int j = 0; j < image->object_count; j++) {
            const CocoObject *object = &image->objects[j];
            APPEND(annotation.outlines, annotation.outline_count,
                   (Outline){object->bounds, classes[object->category_index], object->is_crowd,
                             object->line});
        }
        collection_add_named(collection, &annotation, image->name);
    }
    free(classes);
}

static bool holds_instances(const char *file) {
    return strncmp(path_name(file), "instances", strlen("instances")) == 0;
}

// COCO itself, and CVAT, put captions and keypoints of the same pictures beside the instances.
static bool is_other_task(const char *file) {
    static const char *const tasks[] = {
        "captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_", "labels_"};
    for (int i = 0; i < COUNT_OF(tasks); i++)
        if (strncmp(path_name(file), tasks[i], strlen(tasks[i])) == 0)
            return true;
    return false;
}

void read_coco(Collection *collection, TextList files) {
    bool has_instances = false;
    for (int i = 0; i < files.count; i++)
        has_instances |= holds_instances(files.items[i]);
    for (int i = 0; i < files.count; i++) {
        if (has_instances && is_other_task(files.items[i]))
            continue;
        CocoFile coco;
        Error error;
        if (coco_file_read(&coco, files.items[i], &error))
            add_images(collection, &coco, files.items[i]);
        else
            faults_add_error(collection->faults, files.items[i], &error);
        coco_file_free(&coco);
    }
}
