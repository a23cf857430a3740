// LabelMe: a JSON file for each picture.
#include <string.h>

#include "base/alloc.h"
#include "data/formats.h"
#include "data/json_stream.h"

typedef struct {
    char *label;
    double group; // NaN if it has none
    int index, line;
    bool is_rectangle;
    Bounds bounds;
} DrawnShape;

typedef struct {
    Collection *collection;
    Annotation annotation;
    char *picture;
    DrawnShape *shapes;
    int count;
} Reading;

static double coordinate(const cJSON *point, int axis) {
    return json_number(cJSON_GetArrayItem(point, axis));
}

// A circle is its centre and a point on it.
static Bounds shape_bounds(const cJSON *points, const char *type) {
    Bounds bounds = NO_BOUNDS;
    const cJSON *point;
    if (strcmp(type, "circle") == 0) {
        const cJSON *centre = cJSON_GetArrayItem(points, 0), *rim = cJSON_GetArrayItem(points, 1);
        double x = coordinate(centre, 0), y = coordinate(centre, 1);
        double radius = hypot(coordinate(rim, 0) - x, coordinate(rim, 1) - y);
        return (Bounds){x - radius, y - radius, x + radius, y + radius};
    }
    cJSON_ArrayForEach(point, points) {
        bounds_add(&bounds, coordinate(point, 0), coordinate(point, 1));
    }
    return bounds;
}

static void read_shape(Reading *reading, const JsonItem *item) {
    const char *label = json_text(item->value, "label"),
               *type = json_text(item->value, "shape_type");
    double group = json_number(json_member(item->value, "group_id"));
    type = type ? type : "polygon";
    if (!label || !*label)
        faults_add(reading->collection->faults, FAULT_ERROR, reading->annotation.file, item->line,
                   "the shape has no \"label\"; give it its class");
    else if (strcmp(type, "point") == 0 && isnan(group))
        faults_add(reading->collection->faults, FAULT_WARNING, reading->annotation.file, item->line,
                   "the point \"%s\" has no size, and is left out", label);
    else if (strcmp(type, "point") != 0 && strcmp(label, "_background_") != 0) // no keypoints
        APPEND(reading->shapes, reading->count,
               (DrawnShape){must_strdup(label), group, reading->count, item->line,
                            strcmp(type, "rectangle") == 0,
                            shape_bounds(json_member(item->value, "points"), type)});
}

static bool read_item(const JsonItem *item, void *context) {
    Reading *reading = context;
    if (strcmp(item->key, "shapes") == 0 && item->in_array)
        read_shape(reading, item);
    else if (strcmp(item->key, "imageWidth") == 0)
        reading->annotation.width = json_number(item->value);
    else if (strcmp(item->key, "imageHeight") == 0)
        reading->annotation.height = json_number(item->value);
    else if (strcmp(item->key, "imagePath") == 0 && cJSON_IsString(item->value) &&
             !reading->picture)
        reading->picture = must_strdup(item->value->valuestring);
    return true;
}

// The parts of an object that something hides have one label and one group. Rectangles are whole.
static bool is_part(const DrawnShape *shape) {
    return !isnan(shape->group) && !shape->is_rectangle;
}

static int compare_objects(const void *first, const void *second) {
    const DrawnShape *a = first, *b = second;
    if (!is_part(a) || !is_part(b))
        return is_part(a) != is_part(b) ? is_part(a) - is_part(b) : a->index - b->index;
    return a->group != b->group ? (a->group > b->group) - (a->group < b->group)
                                : strcmp(a->label, b->label);
}

static void add_outlines(Reading *reading) {
    Annotation *annotation = &reading->annotation;
    if (reading->count > 0)
        qsort(reading->shapes, (size_t)reading->count, sizeof(DrawnShape), compare_objects);
    for (int i = 0; i < reading->count; i++) {
        const DrawnShape *shape = &reading->shapes[i];
        bool is_ignored = strcmp(shape->label, IGNORED_LABEL) == 0;
        if (i > 0 && compare_objects(shape - 1, shape) == 0) {
            Bounds *whole = &annotation->outlines[annotation->outline_count - 1].bounds;
            bounds_add(whole, shape->bounds.left, shape->bounds.top);
            bounds_add(whole, shape->bounds.right, shape->bounds.bottom);
            continue;
        }
        int class_id =
            is_ignored ? ANY_CLASS : collection_class(reading->collection, shape->label, UNLISTED);
        APPEND(annotation->outlines, annotation->outline_count,
               (Outline){shape->bounds, class_id, is_ignored, shape->line});
    }
}

void read_labelme(Collection *collection, TextList files) {
    collection_list_classes(collection);
    for (int i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        Reading reading = {
            collection, .annotation = {file, .split = collection_folder_split(collection, file)}};
        Error error;
        char *picture = NULL;
        if (json_stream_read(file, read_item, &reading, &error))
            picture = collection_find_own_picture(collection, &reading.annotation, reading.picture);
        else
            faults_add_error(collection->faults, file, &error);
        reading.annotation.picture = picture;
        if (picture)
            add_outlines(&reading);
        collection_add(collection, &reading.annotation);
        for (int j = 0; j < reading.count; j++)
            free(reading.shapes[j].label);
        free(reading.shapes);
        free(reading.picture);
        free(picture);
    }
    collection_add_unlabelled(collection, "json");
}
