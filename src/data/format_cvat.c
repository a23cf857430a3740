// CVAT's own XML, for images or for video.
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/formats.h"
#include "data/xml_stream.h"

// A shape of a track.
typedef struct {
    double frame;
    Outline outline;
} TrackedShape;

typedef struct {
    Collection *collection;
    const char *file;
    double frame_width, frame_height;
    TrackedShape *tracked;
    int tracked_count;
    int listed; // classes so far
} Reading;

// "x,y;x,y"
static void add_points(Bounds *bounds, const char *points) {
    while (points && *points) {
        char *end;
        double x = strtod(points, &end), y = NAN;
        if (end > points && *end == ',')
            y = strtod(points = end + 1, &end);
        bounds_add(bounds, x, end > points ? y : NAN);
        points = *end == ';' ? end + 1 : NULL;
    }
}

static Bounds shape_bounds(const XmlElement *shape) {
    double radians = xml_value(shape, "rotation") ? xml_number(shape, "rotation") * M_PI / 180 : 0;
    if (xml_is(shape, "ellipse"))
        return ellipse_bounds(xml_number(shape, "cx"), xml_number(shape, "cy"),
                              xml_number(shape, "rx"), xml_number(shape, "ry"), radians);
    if (xml_is(shape, "mask")) {
        double left = xml_number(shape, "left"), top = xml_number(shape, "top");
        return (Bounds){left, top, left + xml_number(shape, "width"),
                        top + xml_number(shape, "height")};
    }
    Bounds bounds = NO_BOUNDS;
    if (xml_is(shape, "box")) {
        bounds_add(&bounds, xml_number(shape, "xtl"), xml_number(shape, "ytl"));
        bounds_add(&bounds, xml_number(shape, "xbr"), xml_number(shape, "ybr"));
        return bounds_rotated(bounds, radians);
    }
    if (xml_is(shape, "cuboid")) {
        static const char *const corners[] = {"tl1", "bl1", "tr1", "br1",
                                              "tl2", "bl2", "tr2", "br2"};
        for (int i = 0; i < COUNT_OF(corners); i++) {
            char x[8], y[8];
            snprintf(x, sizeof x, "x%s", corners[i]);
            snprintf(y, sizeof y, "y%s", corners[i]);
            bounds_add(&bounds, xml_number(shape, x), xml_number(shape, y));
        }
    } else if (xml_is(shape, "skeleton")) {
        for (int i = 0; i < shape->child_count; i++)
            if (!(xml_number(shape->children[i], "outside") > 0))
                add_points(&bounds, xml_value(shape->children[i], "points"));
        if (bounds.left == INFINITY) // all its points are hidden
            return (Bounds){0};
    } else {
        add_points(&bounds, xml_value(shape, "points"));
    }
    return bounds;
}

// False for what is no object: a tag, or a track's shape after its object has left.
static bool read_shape(Reading *reading, const XmlElement *shape, const char *label,
                       Outline *outline) {
    if (xml_is(shape, "tag") || xml_is(shape, "attribute") || xml_number(shape, "outside") > 0)
        return false;
    if (!label) {
        faults_add(reading->collection->faults, FAULT_ERROR, reading->file, shape->line,
                   "the <%s> has no label; give it its class", shape->name);
        return false;
    }
    *outline =
        (Outline){shape_bounds(shape), collection_class(reading->collection, label, UNLISTED),
                  false, shape->line};
    return true;
}

static void read_image(Reading *reading, const XmlElement *image) {
    const char *name = xml_value(image, "name"), *subset = xml_value(image, "subset");
    Annotation annotation = {
        reading->file, image->line, .width = xml_number(image, "width"),
        .height = xml_number(image, "height"),
        .split = subset ? split_in_text(subset, strlen(subset))
                        : collection_file_split(reading->collection, reading->file)};
    Outline outline;
    for (int i = 0; i < image->child_count; i++)
        if (read_shape(reading, image->children[i], xml_value(image->children[i], "label"),
                       &outline))
            APPEND(annotation.outlines, annotation.outline_count, outline);
    // A project's pictures lie in images/SUBSET.
    char *path = path_join(subset ? subset : "", name ? name : "");
    collection_add_named(reading->collection, &annotation, path);
    free(path);
}

static void read_track(Reading *reading, const XmlElement *track) {
    for (int i = 0; i < track->child_count; i++) {
        TrackedShape shape = {.frame = xml_number(track->children[i], "frame")};
        if (!read_shape(reading, track->children[i], xml_value(track, "label"), &shape.outline))
            continue;
        if (shape.frame >= 0 && shape.frame < 1e9 && !xml_value(track, "task_id"))
            APPEND(reading->tracked, reading->tracked_count, shape);
        else
            faults_add(reading->collection->faults, FAULT_ERROR, reading->file, shape.outline.line,
                       "the frame of this track's shape cannot be told; export as \"CVAT for "
                       "images\"");
    }
}

// The labels lie in a <task>, a <job> or a <project>. A skeleton's points have a <parent>.
static void read_meta(Reading *reading, const XmlElement *element) {
    const char *name = xml_value(element, "name"), *type = xml_value(element, "type");
    const char *parent = xml_value(element, "parent");
    if (xml_is(element, "label") && name && !(parent && *parent) &&
        !(type && strcmp(type, "tag") == 0))
        collection_class(reading->collection, name, reading->listed++);
    if (xml_is(element, "original_size")) {
        reading->frame_width = xml_number(element, "width");
        reading->frame_height = xml_number(element, "height");
    }
    for (int i = 0; i < element->child_count; i++)
        read_meta(reading, element->children[i]);
}

static bool read_element(const char *root, const XmlElement *element, void *context) {
    (void)root;
    if (xml_is(element, "meta"))
        read_meta(context, element);
    else if (xml_is(element, "image"))
        read_image(context, element);
    else if (xml_is(element, "track"))
        read_track(context, element);
    return true;
}

static int compare_frames(const void *first, const void *second) {
    const TrackedShape *a = first, *b = second;
    return a->frame != b->frame ? (a->frame > b->frame) - (a->frame < b->frame)
                                : a->outline.line - b->outline.line;
}

static void add_frames(Reading *reading) {
    TrackedShape *shapes = reading->tracked;
    qsort(shapes, (size_t)reading->tracked_count, sizeof *shapes, compare_frames);
    for (int first = 0, next = 0; first < reading->tracked_count; first = next) {
        Annotation annotation = {reading->file, shapes[first].outline.line,
                                 .width = reading->frame_width, .height = reading->frame_height,
                                 .split = SPLIT_UNNAMED};
        for (; next < reading->tracked_count && shapes[next].frame == shapes[first].frame; next++)
            APPEND(annotation.outlines, annotation.outline_count, shapes[next].outline);
        char name[32];
        snprintf(name, sizeof name, "frame_%06d", (int)shapes[first].frame);
        collection_add_named(reading->collection, &annotation, name);
    }
}

void read_cvat(Collection *collection, TextList files) {
    bool has_tracks = false;
    for (int i = 0; i < files.count; i++) {
        Reading reading = {collection, files.items[i], .listed = collection->class_count};
        Error error;
        if (!xml_stream_read(reading.file, read_element, &reading, &error))
            faults_add_error(collection->faults, reading.file, &error);
        else if (reading.tracked_count > 0)
            add_frames(&reading);
        has_tracks |= reading.tracked_count > 0;
        free(reading.tracked);
    }
    if (has_tracks)
        collection_add_unlabelled(collection, NULL);
}
