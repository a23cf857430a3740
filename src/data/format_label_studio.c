// Label Studio's own JSON: an array of tasks, whose coordinates are percentages.
#include <string.h>

#include "base/alloc.h"
#include "data/formats.h"
#include "data/json_stream.h"

typedef struct {
    Collection *collection;
    const char *file;
} Reading;

static double member_number(const cJSON *object, const char *key) {
    return json_number(json_member(object, key));
}

// A rectangle turns clockwise about its first corner, and an ellipse about its centre.
static Bounds shape_bounds(const cJSON *value, double scale_x, double scale_y) {
    Bounds bounds = NO_BOUNDS;
    const cJSON *point, *points = json_member(value, "points");
    cJSON_ArrayForEach(point, points) {
        bounds_add(&bounds, json_number(cJSON_GetArrayItem(point, 0)) * scale_x,
                   json_number(cJSON_GetArrayItem(point, 1)) * scale_y);
    }
    if (points)
        return bounds;
    double x = member_number(value, "x") * scale_x, y = member_number(value, "y") * scale_y;
    double degrees = member_number(value, "rotation");
    double radians = isnan(degrees) ? 0 : degrees * M_PI / 180;
    if (json_member(value, "radiusX"))
        return ellipse_bounds(x, y, member_number(value, "radiusX") * scale_x,
                              member_number(value, "radiusY") * scale_y, radians);
    for (int corner = 0; corner < 4; corner++) {
        double along = corner & 1 ? member_number(value, "width") * scale_x : 0;
        double down = corner & 2 ? member_number(value, "height") * scale_y : 0;
        bounds_add(&bounds, x + along * cos(radians) - down * sin(radians),
                   y + along * sin(radians) + down * cos(radians));
    }
    return bounds;
}

static const char *label_of(const cJSON *result) {
    const char *type = json_text(result, "type");
    if (!type || !strstr(type, "labels"))
        return NULL;
    return cJSON_GetStringValue(
        cJSON_GetArrayItem(json_member(json_member(result, "value"), type), 0));
}

static bool has_area(const cJSON *result) {
    const cJSON *value = json_member(result, "value");
    return json_member(value, "points") || json_member(value, "height") ||
           json_member(value, "radiusX");
}

// A region's results are neighbours with one id. Each repeats its shape, and one has its label.
static bool is_same_region(const cJSON *result, const cJSON *next) {
    const char *id = json_text(result, "id"), *next_id = json_text(next, "id");
    return id && next_id && strcmp(id, next_id) == 0;
}

static void warn_of_lost_regions(const Reading *reading, int line, const cJSON *results) {
    const cJSON *result;
    bool is_labelled = false;
    cJSON_ArrayForEach(result, results) {
        const char *type = json_text(result, "type");
        if (type && strcmp(type, "brushlabels") == 0)
            faults_add(reading->collection->faults, FAULT_WARNING, reading->file, line,
                       "a brush mask is left out; export as COCO to keep it");
        is_labelled |= label_of(result) != NULL;
        if (is_same_region(result, result->next))
            continue;
        if (has_area(result) && !is_labelled)
            faults_add(reading->collection->faults, FAULT_WARNING, reading->file, line,
                       "a region of this task has no label, and is left out; give it one");
        is_labelled = false;
    }
}

static void read_result(const Reading *reading, Annotation *annotation, const cJSON *result) {
    const char *label = label_of(result);
    const cJSON *value = json_member(result, "value");
    if (!label || !has_area(result))
        return;
    annotation->width = member_number(result, "original_width");
    annotation->height = member_number(result, "original_height");
    APPEND(annotation->outlines, annotation->outline_count,
           (Outline){shape_bounds(value, annotation->width / 100, annotation->height / 100),
                     collection_class(reading->collection, label, UNLISTED), false,
                     annotation->line});
}

static const char *picture_of(const cJSON *task) {
    const cJSON *data = json_member(task, "data"), *item;
    if (json_text(data, "image"))
        return json_text(data, "image");
    cJSON_ArrayForEach(item, data) {
        if (cJSON_IsString(item))
            return item->valuestring;
    }
    return "";
}

// Of several people's annotations the last counts. A task with none is not labelled yet.
static bool read_task(const JsonItem *item, void *context) {
    const Reading *reading = context;
    const cJSON *chosen = NULL, *candidate, *result;
    cJSON_ArrayForEach(candidate, json_member(item->value, "annotations")) {
        if (!cJSON_IsTrue(json_member(candidate, "was_cancelled")))
            chosen = candidate;
    }
    if (!chosen) {
        faults_add(reading->collection->faults, FAULT_WARNING, reading->file, item->line,
                   "the task of %s has no annotation, and is left out", picture_of(item->value));
        return true;
    }
    Annotation annotation = {reading->file, item->line,
                             .split = collection_file_split(reading->collection, reading->file)};
    warn_of_lost_regions(reading, item->line, json_member(chosen, "result"));
    cJSON_ArrayForEach(result, json_member(chosen, "result")) {
        read_result(reading, &annotation, result);
    }
    collection_add_named(reading->collection, &annotation, picture_of(item->value));
    return true;
}

void read_label_studio(Collection *collection, TextList files) {
    collection_list_classes(collection);
    for (int i = 0; i < files.count; i++) {
        Error error;
        if (!json_stream_read(files.items[i], read_task, &(Reading){collection, files.items[i]},
                              &error))
            faults_add_error(collection->faults, files.items[i], &error);
    }
}
