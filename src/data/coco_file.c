#include "data/coco_file.h"

#include <string.h>

#include "base/alloc.h"
#include "data/json_stream.h"

typedef struct {
    CocoFile *file;
    const char *path;
    Error *error;
    bool failed;
} Reading;

// "7" and 7 are one id.
static bool read_id(const cJSON *value, CocoId *id) {
    *id = (CocoId){json_number(value), NULL};
    if (!cJSON_IsString(value))
        return isfinite(id->number);
    char plain[32];
    snprintf(plain, sizeof plain, "%.15g", id->number);
    if (!isfinite(id->number) || strcmp(plain, value->valuestring) != 0)
        id->text = must_strdup(value->valuestring);
    return true;
}

// An entry and an object both start with an id.
static int compare_ids(const void *first, const void *second) {
    const CocoId *a = first, *b = second;
    if (a->text && b->text)
        return strverscmp(a->text, b->text);
    if (a->text || b->text)
        return a->text ? 1 : -1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool read_entry(Reading *reading, const JsonItem *item, CocoTable *table, const char *key) {
    const cJSON *name = json_member(item->value, key);
    if (!name && table == &reading->file->images) // as in LVIS
        name = json_member(item->value, "coco_url");
    CocoEntry entry = {.line = item->line,
                       .width = json_number(json_member(item->value, "width")),
                       .height = json_number(json_member(item->value, "height"))};
    if (!name || !(cJSON_IsString(name) || cJSON_IsNumber(name)) ||
        !read_id(json_member(item->value, "id"), &entry.id))
        return FAIL(reading->error, "%s:%d: %s[%d] needs an \"id\" and a \"%s\"", reading->path,
                    item->line, item->key, table->count, key);
    entry.name = cJSON_IsString(name) ? must_strdup(name->valuestring)
                                      : must_format("%.15g", name->valuedouble);
    const char *supercategory = json_text(item->value, "supercategory");
    entry.supercategory = supercategory ? must_strdup(supercategory) : NULL;
    APPEND(table->entries, table->count, entry);
    return true;
}

static Bounds read_bounds(const cJSON *annotation) {
    const cJSON *box = json_member(annotation, "bbox"), *polygon;
    if (cJSON_GetArraySize(box) == 4) {
        double values[4];
        for (int i = 0; i < 4; i++)
            values[i] = json_number(cJSON_GetArrayItem(box, i));
        Bounds bounds = {values[0], values[1], values[0] + values[2], values[1] + values[3]};
        // CVAT gives a rotated box as it was before the turn.
        double degrees =
            json_number(json_member(json_member(annotation, "attributes"), "rotation"));
        return isfinite(degrees) ? bounds_rotated(bounds, degrees * M_PI / 180) : bounds;
    }
    Bounds bounds = NO_BOUNDS;
    const cJSON *polygons = json_member(annotation, "segmentation");
    if (!cJSON_IsArray(polygons)) // a mask
        return bounds;
    cJSON_ArrayForEach(polygon, polygons) {
        for (const cJSON *x = polygon->child; x && x->next; x = x->next->next)
            bounds_add(&bounds, json_number(x), json_number(x->next));
    }
    return bounds;
}

static bool read_object(Reading *reading, const JsonItem *item) {
    CocoFile *file = reading->file;
    const cJSON *crowd = json_member(item->value, "iscrowd");
    CocoObject object = {.bounds = read_bounds(item->value),
                         .is_crowd = cJSON_IsTrue(crowd) || json_number(crowd) > 0,
                         .line = item->line};
    bool ok = read_id(json_member(item->value, "image_id"), &object.image) &&
              read_id(json_member(item->value, "category_id"), &object.category) &&
              isfinite(object.bounds.right + object.bounds.bottom);
    APPEND(file->objects, file->object_count, object);
    return ok || FAIL(reading->error,
                      "%s:%d: annotations[%d] needs an \"image_id\", a \"category_id\", and a "
                      "\"bbox\" of four numbers or a polygon",
                      reading->path, item->line, file->object_count - 1);
}

static bool read_item(const JsonItem *item, void *context) {
    Reading *reading = context;
    if (item->in_array && strcmp(item->key, "images") == 0)
        reading->failed = !read_entry(reading, item, &reading->file->images, "file_name");
    else if (item->in_array && strcmp(item->key, "categories") == 0)
        reading->failed = !read_entry(reading, item, &reading->file->categories, "name");
    else if (item->in_array && strcmp(item->key, "annotations") == 0)
        reading->failed = !read_object(reading, item);
    return !reading->failed;
}

static bool sort_table(const Reading *reading, CocoTable *table, const char *key) {
    if (table->count == 0)
        return FAIL(reading->error,
                    "%s: it has no \"%s\"; give COCO's annotations, not a file of results",
                    reading->path, key);
    qsort(table->entries, (size_t)table->count, sizeof(CocoEntry), compare_ids);
    for (const CocoEntry *entry = table->entries + 1; entry < table->entries + table->count;
         entry++)
        if (compare_ids(entry - 1, entry) == 0 && strcmp(entry[-1].name, entry->name) != 0)
            return FAIL(reading->error,
                        "%s:%d: \"%s\" and \"%s\" have one id among the \"%s\", so their objects "
                        "cannot be told apart; give each its own",
                        reading->path, entry->line, entry[-1].name, entry->name, key);
    return true;
}

static void entry_free(CocoEntry *entry) {
    free(entry->id.text);
    free(entry->name);
    free(entry->supercategory);
    free(entry->objects);
}

// Files that were joined repeat an entry whole.
static void drop_repeats(CocoTable *table) {
    int kept = 0;
    for (int i = 0; i < table->count; i++) {
        if (kept > 0 && compare_ids(&table->entries[kept - 1], &table->entries[i]) == 0)
            entry_free(&table->entries[i]);
        else
            table->entries[kept++] = table->entries[i];
    }
    table->count = kept;
}

static CocoEntry *find_id(const CocoTable *table, const CocoId *id) {
    return bsearch(id, table->entries, (size_t)table->count, sizeof(CocoEntry), compare_ids);
}

static bool link_objects(const Reading *reading) {
    CocoFile *file = reading->file;
    drop_repeats(&file->images);
    drop_repeats(&file->categories);
    for (int i = 0; i < file->object_count; i++) {
        CocoObject *object = &file->objects[i];
        CocoEntry *image = find_id(&file->images, &object->image);
        const CocoEntry *category = find_id(&file->categories, &object->category);
        if (!image || !category)
            return FAIL(reading->error,
                        "%s:%d: annotations[%d] needs a known \"%s\"; add that id to the \"%s\", "
                        "or remove the annotation",
                        reading->path, object->line, i, image ? "category_id" : "image_id",
                        image ? "categories" : "images");
        object->category_index = (int)(category - file->categories.entries);
        APPEND(image->objects, image->object_count, *object);
    }
    return true;
}

bool coco_file_read(CocoFile *file, const char *path, Error *error) {
    *file = (CocoFile){0};
    Reading reading = {file, path, error, false};
    return json_stream_read(path, read_item, &reading, error) && !reading.failed &&
           sort_table(&reading, &file->images, "images") &&
           sort_table(&reading, &file->categories, "categories") && link_objects(&reading);
}

static void table_free(CocoTable *table) {
    for (int i = 0; i < table->count; i++)
        entry_free(&table->entries[i]);
    free(table->entries);
}

void coco_file_free(CocoFile *file) {
    table_free(&file->images);
    table_free(&file->categories);
    for (int i = 0; i < file->object_count; i++) {
        free(file->objects[i].image.text);
        free(file->objects[i].category.text);
    }
    free(file->objects);
    *file = (CocoFile){0};
}
