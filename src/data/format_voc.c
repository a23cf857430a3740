// Pascal VOC: an XML file for each picture, and perhaps lists of the splits in ImageSets/Main.
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/formats.h"
#include "data/xml_stream.h"
#include "image/decode.h"
#include "input/list.h"

typedef struct {
    Collection *collection;
    Annotation annotation;
    char *filename;
} Reading;

// Either <x1>, <y1>, <x2> and so on, or a <pt> for each corner.
static Bounds polygon_bounds(const XmlElement *polygon) {
    Bounds bounds = NO_BOUNDS;
    double x = NAN;
    for (int i = 0; i < polygon->child_count; i++) {
        const XmlElement *child = polygon->children[i];
        if (xml_child(child, "x"))
            bounds_add(&bounds, xml_number(child, "x"), xml_number(child, "y"));
        else if (child->name[0] == 'x')
            x = number_in_text(child->text);
        else if (child->name[0] == 'y')
            bounds_add(&bounds, x, number_in_text(child->text));
    }
    return bounds;
}

static Bounds object_bounds(const XmlElement *object) {
    const XmlElement *box = xml_child(object, "bndbox"), *turned = xml_child(object, "robndbox");
    const XmlElement *polygon = xml_child(object, "polygon");
    if (turned) { // roLabelImg
        double x = xml_number(turned, "cx"), half_width = xml_number(turned, "w") / 2;
        double y = xml_number(turned, "cy"), half_height = xml_number(turned, "h") / 2;
        return bounds_rotated(
            (Bounds){x - half_width, y - half_height, x + half_width, y + half_height},
            xml_number(turned, "angle"));
    }
    if (!box && polygon)
        return polygon_bounds(polygon);
    Bounds bounds = NO_BOUNDS;
    bounds_add(&bounds, xml_number(box, "xmin"), xml_number(box, "ymin"));
    bounds_add(&bounds, xml_number(box, "xmax"), xml_number(box, "ymax"));
    const XmlElement *attributes = xml_child(object, "attributes"); // CVAT
    for (int i = 0; attributes && i < attributes->child_count; i++) {
        const char *name = xml_value(attributes->children[i], "name");
        double degrees = xml_number(attributes->children[i], "value");
        if (name && strcmp(name, "rotation") == 0 && isfinite(degrees))
            return bounds_rotated(bounds, degrees * M_PI / 180);
    }
    return bounds;
}

static void read_object(Reading *reading, const XmlElement *object) {
    Annotation *annotation = &reading->annotation;
    const char *name = xml_value(object, "name"), *difficult = xml_value(object, "difficult");
    if (xml_number(object, "deleted") > 0) // the LabelMe web tool
        return;
    if (!name || !*name) {
        faults_add(reading->collection->faults, FAULT_ERROR, annotation->file, object->line,
                   "the object has no <name>; give it its class");
        return;
    }
    bool is_difficult =
        difficult && (number_in_text(difficult) > 0 || strcasecmp(difficult, "true") == 0);
    APPEND(annotation->outlines, annotation->outline_count,
           (Outline){object_bounds(object), collection_class(reading->collection, name, UNLISTED),
                     is_difficult, object->line});
}

static bool read_element(const char *root, const XmlElement *element, void *context) {
    (void)root;
    Reading *reading = context;
    if (xml_is(element, "object"))
        read_object(reading, element);
    if (xml_is(element, "filename") && !reading->filename)
        reading->filename = must_strdup(element->text);
    if (xml_is(element, "size")) {
        reading->annotation.width = xml_number(element, "width");
        reading->annotation.height = xml_number(element, "height");
    }
    return true;
}

// A picture's entry in a list of ImageSets/Main.
typedef struct {
    char *stem; // with the folder that holds ImageSets before it
    SplitKind split;
    int priority; // trainval.txt also lists the validation pictures
} Member;

typedef struct {
    Member *items;
    int count;
} Members;

static char *member_key(const char *set_folder, size_t length, const char *name) {
    name = path_name(name);
    const char *end =
        path_has_extension(name, PICTURE_EXTENSIONS) ? path_extension(name) : name + strlen(name);
    return must_format("%.*s%.*s", (int)length, set_folder, (int)(end - name), name);
}

static int compare_stems(const void *a, const void *b) {
    return strcmp(((const Member *)a)->stem, ((const Member *)b)->stem);
}

static int compare_members(const void *a, const void *b) {
    int order = compare_stems(a, b);
    return order ? order : ((const Member *)b)->priority - ((const Member *)a)->priority;
}

static void read_image_set(Members *members, const char *path, Faults *faults) {
    const char *sets = strcasestr(path, "/ImageSets/"), *name = path_name(path);
    SplitKind split = split_of_word(name, (size_t)(path_extension(name) - name));
    if (!sets || split == SPLIT_UNNAMED || !path_has_extension(name, "txt") || !path_is_file(path))
        return;
    const char *task = sets + strlen("/ImageSets/");
    if (task != name && strncasecmp(task, "Main/", strlen("Main/")) != 0)
        return;
    List list;
    Error error;
    if (!list_read(&list, path, &error))
        faults_add_error(faults, path, &error);
    int priority = strncasecmp(name, "trainval", strlen("trainval")) == 0 ? 0
                   : split == SPLIT_VALID                                 ? 3
                                          : 1 + (split == SPLIT_TEST);
    for (int i = 0; i < list.count; i++)
        APPEND(members->items, members->count,
               (Member){member_key(path, (size_t)(sets - path) + 1, list.entries[i].path), split,
                        priority});
    list_free(&list);
}

static const Member *find_member(const Members *members, const char *picture) {
    for (size_t length = strlen(picture); length > 0; length--) {
        if (picture[length - 1] != '/')
            continue;
        Member wanted = {.stem = member_key(picture, length, picture)};
        const Member *found =
            bsearch(&wanted, members->items, (size_t)members->count, sizeof wanted, compare_stems);
        free(wanted.stem);
        while (found && found > members->items && compare_stems(found - 1, found) == 0)
            found--;
        if (found)
            return found;
    }
    return NULL;
}

static void apply_image_sets(Collection *collection) {
    const FileTree *tree = collection_tree(collection);
    Members members = {0};
    for (int i = 0; i < tree->count; i++)
        read_image_set(&members, tree->paths[i], collection->faults);
    if (members.count == 0)
        return;
    qsort(members.items, (size_t)members.count, sizeof(Member), compare_members);
    Dataset all = collection->sets[SPLIT_UNNAMED];
    collection->sets[SPLIT_UNNAMED] = (Dataset){0};
    for (int i = 0; i < all.count; i++) {
        const Member *member = find_member(&members, all.samples[i].path);
        Dataset *set = &collection->sets[member ? member->split : SPLIT_UNNAMED];
        APPEND(set->samples, set->count, all.samples[i]);
    }
    free(all.samples);
    if (collection->sets[SPLIT_UNNAMED].count > 0)
        faults_add(
            collection->faults, FAULT_WARNING, collection->sets[SPLIT_UNNAMED].samples[0].path, 0,
            "%d pictures, from this one on, are in no list of ImageSets/Main, and are trained "
            "on; if they are not meant, move them away",
            collection->sets[SPLIT_UNNAMED].count);
    for (int i = 0; i < members.count; i++)
        free(members.items[i].stem);
    free(members.items);
}

// CVAT's labelmap.txt has lines of name:colour:parts:actions, and adds a background.
static void read_label_map(Collection *collection) {
    char *path = path_join(collection->root, "labelmap.txt");
    TextFile text;
    Error absent;
    if (path_is_file(path) && text_open(&text, path, MAX_LABEL_BYTES, &absent)) {
        for (char *line; (line = text_next_line(&text));) {
            line[strcspn(line, ":")] = '\0';
            line = trim_blanks(line);
            if (*line && *line != '#' && strcmp(line, "background") != 0)
                collection_class(collection, line, text.line_number);
        }
        text_close(&text);
    }
    free(path);
}

void read_voc(Collection *collection, TextList files) {
    read_label_map(collection);
    if (collection->class_count == 0)
        collection_list_classes(collection);
    for (int i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        Reading reading = {
            collection, .annotation = {file, .split = collection_folder_split(collection, file)}};
        Error error;
        char *picture = NULL;
        if (xml_stream_read(file, read_element, &reading, &error))
            picture =
                collection_find_own_picture(collection, &reading.annotation, reading.filename);
        else
            faults_add_error(collection->faults, file, &error);
        reading.annotation.picture = picture;
        collection_add(collection, &reading.annotation);
        free(picture);
        free(reading.filename);
    }
    collection_add_unlabelled(collection, "xml");
    apply_image_sets(collection);
}
