#include "formats/darknet_results.h"

#include <string.h>

#include "base/alloc.h"
#include "formats/json.h"

static float left_of(Box box) {
    return box.x - box.width / 2;
}

static int compare_boxes(const void *first, const void *second) {
    const Detection *a = first, *b = second;
    if (a->slot == b->slot)
        return a->class_id - b->class_id;
    if (left_of(a->box) == left_of(b->box))
        return a->slot - b->slot;
    return left_of(a->box) < left_of(b->box) ? -1 : 1;
}

// `classes` are those of one box: the best, and then the others by index.
typedef void (*BoxPrinter)(FILE *stream, const Sighting *sighting, const Detection *classes,
                           int count, bool extended);

static void move_best_first(Detection *classes, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        if (classes[i].confidence > classes[best].confidence)
            best = i;
    Detection chosen = classes[best];
    memmove(classes + 1, classes, (size_t)best * sizeof *classes);
    classes[0] = chosen;
}

static void print_boxes(FILE *stream, const Sighting *sighting, BoxPrinter print, bool extended) {
    Detection *sorted = NEW_ARRAY(Detection, sighting->count);
    for (int i = 0; i < sighting->count; i++)
        sorted[i] = sighting->objects[i];
    qsort(sorted, (size_t)sighting->count, sizeof *sorted, compare_boxes);
    for (int first = 0, end = 0; first < sighting->count; first = end) {
        while (end < sighting->count && sorted[end].slot == sorted[first].slot)
            end++;
        move_best_first(sorted + first, end - first);
        print(stream, sighting, sorted + first, end - first, extended);
    }
    free(sorted);
}

static void print_class(FILE *stream, const Sighting *sighting, const Detection *object) {
    fprintf(stream, "%s: %.0f%%", sighting->names->items[object->class_id],
            object->confidence * 100);
}

static void end_line(FILE *stream, const Sighting *sighting, Box box, bool extended) {
    double width = sighting->width, height = sighting->height;
    if (extended)
        fprintf(stream, "\t(left_x: %4ld   top_y: %4ld   width: %4ld   height: %4ld)",
                lround(left_of(box) * width), lround((box.y - box.height / 2) * height),
                lround(box.width * width), lround(box.height * height));
    fputc('\n', stream);
}

static void print_lines(FILE *stream, const Sighting *sighting, const Detection *classes, int count,
                        bool extended) {
    for (int i = 0; i < count; i++) {
        print_class(stream, sighting, &classes[i]);
        end_line(stream, sighting, classes->box, extended);
    }
}

static void print_one_line(FILE *stream, const Sighting *sighting, const Detection *classes,
                           int count, bool extended) {
    for (int i = 0; i < count; i++) {
        fputs(i ? ", " : "", stream);
        print_class(stream, sighting, &classes[i]);
        fputc(' ', stream);
    }
    end_line(stream, sighting, classes->box, extended);
}

static void print_label(FILE *stream, const Sighting *sighting, const Detection *classes, int count,
                        bool extended) {
    (void)sighting, (void)count, (void)extended;
    Box box = classes->box;
    // Darknet clips nothing here, but a number outside 0 to 1 would make the label a fault.
    if (fminf(box.x, box.y) < 0 || fmaxf(fmaxf(box.x, box.y), fmaxf(box.width, box.height)) > 1)
        box = box_clipped(box);
    fprintf(stream, "%d %2.4f %2.4f %2.4f %2.4f\n", classes->class_id, box.x, box.y, box.width,
            box.height);
}

void darknet_print_objects(FILE *stream, const Sighting *sighting, bool extended) {
    print_boxes(stream, sighting, print_lines, extended);
}

void darknet_print_frame(FILE *stream, const Sighting *sighting, bool extended) {
    print_boxes(stream, sighting, print_one_line, extended);
}

void darknet_print_labels(FILE *stream, const Sighting *sighting) {
    print_boxes(stream, sighting, print_label, false);
}

void darknet_print_json(FILE *stream, const Sighting *sighting, long frame_id) {
    fprintf(stream, "{\n \"frame_id\":%ld, \n", frame_id);
    if (sighting->path) {
        fputs(" \"filename\":", stream);
        json_print_string(stream, sighting->path);
        fputs(", \n", stream);
    }
    fputs(" \"objects\": [ \n", stream);
    for (int i = 0; i < sighting->count; i++) {
        const Detection *object = &sighting->objects[i];
        fprintf(stream, "%s  {\"class_id\":%d, \"name\":", i ? ", \n" : "", object->class_id);
        json_print_string(stream, sighting->names->items[object->class_id]);
        fprintf(stream,
                ", \"relative_coordinates\":{\"center_x\":%f, \"center_y\":%f, \"width\":%f, "
                "\"height\":%f}, \"confidence\":%f}",
                object->box.x, object->box.y, object->box.width, object->box.height,
                object->confidence);
    }
    fputs("\n ] \n}", stream);
}
