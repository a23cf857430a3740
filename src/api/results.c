#include "api/results.h"

#include "api/call.h"
#include "base/alloc.h"

typedef struct {
    nn_object *items;
    int count;
} Objects;

struct nn_results {
    Objects *pictures;
    int picture_count;
};

nn_results *results_create(int picture_count) {
    nn_results *results = NEW(nn_results);
    *results = (nn_results){NEW_ARRAY(Objects, picture_count), picture_count};
    return results;
}

static nn_object *add_object(Objects *objects, int class_id, float confidence, const Names *names) {
    APPEND(objects->items, objects->count,
           (nn_object){.class_id = class_id,
                       .name = must_strdup(names->items[class_id]),
                       .confidence = confidence});
    return &objects->items[objects->count - 1];
}

static void add_keypoints(nn_object *object, const Geometry *geometry, float width, float height) {
    nn_keypoint *keypoints = NEW_ARRAY(nn_keypoint, geometry->keypoint_count);
    object->keypoints = keypoints;
    object->keypoint_count = geometry->keypoint_count;
    for (int i = 0; i < geometry->keypoint_count; i++) {
        GeometryPoint point = geometry_keypoints(geometry)[i];
        keypoints[i] = (nn_keypoint){point.x * width, point.y * height, point.confidence};
    }
}

static void add_polygons(nn_object *object, const Geometry *geometry, float width, float height) {
    nn_polygon *polygons = NULL;
    for (int first = 0, length; first < geometry->vertex_count; first += length) {
        length = polygon_length(geometry, first);
        float *points = NEW_ARRAY(float, 2 * length), *next = points;
        for (int i = first; i < first + length; i++) {
            *next++ = geometry_vertices(geometry)[i].x * width;
            *next++ = geometry_vertices(geometry)[i].y * height;
        }
        APPEND(polygons, object->polygon_count, (nn_polygon){points, length});
        object->polygons = polygons;
    }
}

void results_set_detections(nn_results *results, int index, const nn_picture *picture,
                            const Detections *found, const Names *names) {
    float width = (float)picture->width, height = (float)picture->height;
    for (const Detection *at = found->items; at < found->items + found->count; at++) {
        if (name_is_hidden(names->items[at->class_id]))
            continue;
        nn_object *object =
            add_object(&results->pictures[index], at->class_id, at->confidence, names);
        Box box = box_clipped(at->box);
        object->left = fmaxf(box.x - box.width / 2, 0) * width;
        object->top = fmaxf(box.y - box.height / 2, 0) * height;
        object->width = fminf(box.width * width, width - object->left);
        object->height = fminf(box.height * height, height - object->top);
        if (at->geometry && at->geometry->keypoint_count > 0)
            add_keypoints(object, at->geometry, width, height);
        if (at->geometry)
            add_polygons(object, at->geometry, width, height);
    }
}

void results_set_classes(nn_results *results, int index, const ClassScore *scores, int count,
                         const Names *names) {
    for (const ClassScore *at = scores; at < scores + count; at++)
        if (!name_is_hidden(names->items[at->class_id]))
            add_object(&results->pictures[index], at->class_id, at->confidence, names);
}

static const Objects *objects_of(const nn_results *results, int picture) {
    bool exists = results && picture >= 0 && picture < results->picture_count;
    return REQUIRE(exists, "the results have no picture %d", picture) ? &results->pictures[picture]
                                                                      : NULL;
}

int nn_object_count(const nn_results *results, int picture) {
    const Objects *objects = objects_of(results, picture);
    return objects ? objects->count : 0;
}

const nn_object *nn_object_at(const nn_results *results, int picture, int index) {
    const Objects *objects = objects_of(results, picture);
    bool exists = objects && REQUIRE(index >= 0 && index < objects->count,
                                     "picture %d has no object %d", picture, index);
    return exists ? &objects->items[index] : NULL;
}

static void object_free(nn_object *object) {
    for (int i = 0; i < object->polygon_count; i++)
        free((void *)object->polygons[i].points);
    free((void *)object->polygons);
    free((void *)object->keypoints);
    free((void *)object->name);
}

void nn_free_results(nn_results *results) {
    if (!results)
        return;
    for (Objects *at = results->pictures; at < results->pictures + results->picture_count; at++) {
        for (int i = 0; i < at->count; i++)
            object_free(&at->items[i]);
        free(at->items);
    }
    free(results->pictures);
    free(results);
}
