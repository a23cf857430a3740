// Where a picture's labels lie.
#include "data/labels.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

// The last folder of the path that has this name, or NULL.
static const char *find_folder(const char *path, const char *name) {
    const char *found = NULL;
    for (const char *at = path; (at = strcasestr(at, name)); at++)
        if ((at == path || at[-1] == '/') && at[strlen(name)] == '/')
            found = at;
    return found;
}

static void add_sibling(LabelPlaces *places, const char *beside, const char *folder_name) {
    const char *folder = find_folder(beside, folder_name);
    if (folder)
        places->paths[places->count++] =
            must_format("%.*slabels%s", (int)(folder - beside), beside, strchr(folder, '/'));
}

// Darknet looks in labels/ only for these folders of COCO's.
static bool is_in_coco_folder(const char *path) {
    return strstr(path, "/images/train2014/") || strstr(path, "/images/val2014/") ||
           strstr(path, "/images/train2017/") || strstr(path, "/images/val2017/");
}

LabelPlaces label_places(const char *picture) {
    char *beside = must_format("%.*s.txt", (int)(path_extension(picture) - picture), picture);
    LabelPlaces places = {0};
    add_sibling(&places, beside, "JPEGImages");
    if (is_in_coco_folder(picture))
        add_sibling(&places, beside, "images");
    places.paths[places.count++] = beside;
    if (!is_in_coco_folder(picture))
        add_sibling(&places, beside, "images");
    return places;
}

void label_places_free(LabelPlaces *places) {
    while (places->count > 0)
        free(places->paths[--places->count]);
}

char *find_other_label_file(const char *picture) {
    static const char *const extensions[] = {"xml", "json", "txt"};
    const char *voc = find_folder(picture, "JPEGImages"), *end = path_extension(picture);
    for (int i = 0; i < COUNT_OF(extensions) + (voc != NULL); i++) {
        const char *rest = voc ? strchr(voc, '/') : NULL;
        char *path = i < COUNT_OF(extensions)
                         ? must_format("%.*s.%s", (int)(end - picture), picture, extensions[i])
                         : must_format("%.*sAnnotations%.*s.xml", (int)(voc - picture), picture,
                                       (int)(end - rest), rest);
        if (path_exists(path))
            return path;
        free(path);
    }
    return NULL;
}
