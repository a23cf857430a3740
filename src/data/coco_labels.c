#include "data/coco_labels.h"

#include <cjson/cJSON.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

// An item of "images" or of "categories".
typedef struct {
    const cJSON *id, *item;
    const char *name;
    Truths objects, crowds; // of an image
    int class_id;           // of a category, or -1
} Entry;

typedef struct {
    Entry *entries;
    size_t count;
} Table;

static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

// Most tools number their ids, and some name them.
static int compare_ids(const void *first, const void *second) {
    const cJSON *a = ((const Entry *)first)->id, *b = ((const Entry *)second)->id;
    if (cJSON_IsString(a) && cJSON_IsString(b))
        return strcmp(a->valuestring, b->valuestring);
    if (cJSON_IsString(a) || cJSON_IsString(b))
        return cJSON_IsString(a) - cJSON_IsString(b);
    return (a->valuedouble > b->valuedouble) - (a->valuedouble < b->valuedouble);
}

static int compare_names(const void *first, const void *second) {
    return strcmp(((const Entry *)first)->name, ((const Entry *)second)->name);
}

static Entry *find_id(const Table *table, const cJSON *id) {
    return id ? bsearch(&(Entry){.id = id}, table->entries, table->count, sizeof(Entry),
                        compare_ids)
              : NULL;
}

static bool read_table(Table *table, const cJSON *document, const char *key, const char *name_key,
                       Error *error) {
    const cJSON *item;
    cJSON_ArrayForEach(item, member(document, key)) {
        Entry entry = {member(item, "id"), item, cJSON_GetStringValue(member(item, name_key)),
                       .class_id = -1};
        if (!entry.id || !entry.name)
            return FAIL(error, "%s[%zu] needs an \"id\" and a \"%s\"", key, table->count, name_key);
        APPEND(table->entries, table->count, entry);
    }
    if (table->count == 0)
        return FAIL(error, "it has no \"%s\"; give COCO's annotations, not a file of results", key);
    qsort(table->entries, table->count, sizeof(Entry), compare_ids);
    return true;
}

// Darknet's coco.names spells some of COCO's names in VOC's way, so only their order is shared.
static void match_classes(Table *categories, const Names *names) {
    Entry *classes = NEW_ARRAY(Entry, names->count);
    for (int i = 0; i < names->count; i++)
        classes[i] = (Entry){.name = names->items[i], .class_id = i};
    qsort(classes, (size_t)names->count, sizeof(Entry), compare_names);
    bool all_named = true;
    for (Entry *entry = categories->entries; entry < categories->entries + categories->count;
         entry++) {
        Entry *named = bsearch(entry, classes, (size_t)names->count, sizeof(Entry), compare_names);
        entry->class_id = named ? named->class_id : -1;
        all_named &= named != NULL;
    }
    for (int i = 0; !all_named && categories->count == (size_t)names->count && i < names->count;
         i++)
        categories->entries[i].class_id = i;
    free(classes);
}

static bool read_box(const cJSON *annotation, const Entry *image, Box *box) {
    double width = cJSON_GetNumberValue(member(image->item, "width"));
    double height = cJSON_GetNumberValue(member(image->item, "height"));
    double values[4];
    for (int i = 0; i < 4; i++)
        values[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(member(annotation, "bbox"), i)) /
                    (i % 2 ? height : width);
    *box = (Box){(float)(values[0] + values[2] / 2), (float)(values[1] + values[3] / 2),
                 (float)values[2], (float)values[3]};
    return isfinite(box->x + box->y);
}

static bool read_annotations(const cJSON *document, const Table *images, const Table *categories,
                             Error *error) {
    const cJSON *item;
    int index = 0;
    cJSON_ArrayForEach(item, member(document, "annotations")) {
        Entry *image = find_id(images, member(item, "image_id"));
        const Entry *category = find_id(categories, member(item, "category_id"));
        Box box;
        if (!image || !category || !read_box(item, image, &box))
            return FAIL(error,
                        "annotations[%d] needs a known \"image_id\" and \"category_id\", a "
                        "\"bbox\" of four numbers, and an image with a \"width\" and a \"height\"",
                        index);
        if (category->class_id < 0)
            return FAIL(error,
                        "the category \"%s\" is not among the class names; give them its spelling",
                        category->name);
        const cJSON *crowd = member(item, "iscrowd");
        Truths *truths = cJSON_IsTrue(crowd) || cJSON_GetNumberValue(crowd) > 0 ? &image->crowds
                                                                                : &image->objects;
        APPEND(truths->items, truths->count, (Truth){box, category->class_id});
        index++;
    }
    return index > 0 || FAIL(error, "it has no \"annotations\", so there is nothing to score");
}

static void copy_truths(Truths *to, Truths from) {
    for (int i = 0; i < from.count; i++)
        APPEND(to->items, to->count, from.items[i]);
}

static bool label_samples(Dataset *dataset, Table *images, Error *error) {
    Entry *end = images->entries + images->count;
    for (Entry *image = images->entries; image < end; image++)
        image->name = path_name(image->name);
    qsort(images->entries, images->count, sizeof(Entry), compare_names);
    for (Sample *sample = dataset->samples; sample < dataset->samples + dataset->count; sample++) {
        Entry wanted = {.name = path_name(sample->path)};
        Entry *image =
            bsearch(&wanted, images->entries, images->count, sizeof(Entry), compare_names);
        bool repeated = image && ((image > images->entries && !compare_names(image - 1, image)) ||
                                  (image + 1 < end && !compare_names(image + 1, image)));
        if (!image || repeated)
            return FAIL(error, "%s image has the file name %s (%s:%d); each picture needs just one",
                        image ? "more than one" : "no", wanted.name, dataset->list, sample->line);
        copy_truths(&sample->truths, image->objects);
        copy_truths(&sample->ignored, image->crowds);
    }
    return true;
}

static cJSON *read_document(const char *path, Error *error) {
    size_t size;
    char *text = file_read(path, MAX_COCO_BYTES, &size, error);
    if (!text)
        return NULL;
    const char *end = text;
    cJSON *document = cJSON_ParseWithOpts(text, &end, false);
    int line = 1;
    for (const char *at = text; !document && at < end; at++)
        line += *at == '\n';
    if (!document)
        error_set(error, ERROR_GENERAL, "%s:%d: this is not JSON in UTF-8, or it is cut short",
                  path, line);
    free(text);
    return document;
}

bool coco_read_labels(Dataset *dataset, const Names *names, const char *path, Error *error) {
    cJSON *document = read_document(path, error);
    if (!document)
        return false;
    Table images = {0}, categories = {0};
    bool ok = read_table(&images, document, "images", "file_name", error) &&
              read_table(&categories, document, "categories", "name", error);
    if (ok)
        match_classes(&categories, names);
    ok = ok && read_annotations(document, &images, &categories, error) &&
         label_samples(dataset, &images, error);
    if (!ok)
        error_prepend(error, "%s: ", path);
    for (size_t i = 0; i < images.count; i++) {
        free(images.entries[i].objects.items);
        free(images.entries[i].crowds.items);
    }
    free(images.entries);
    free(categories.entries);
    cJSON_Delete(document);
    return ok;
}
