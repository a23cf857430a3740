#include "output/darknet_results.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json.h"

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
typedef void (*BoxPrinter)(FILE *stream, const PictureObjects *found, const Detection *classes,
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

static void print_boxes(FILE *stream, const PictureObjects *found, BoxPrinter print,
                        bool extended) {
    Detection *sorted = NEW_ARRAY(Detection, found->count);
    for (int i = 0; i < found->count; i++)
        sorted[i] = found->objects[i];
    qsort(sorted, (size_t)found->count, sizeof *sorted, compare_boxes);
    for (int first = 0, end = 0; first < found->count; first = end) {
        while (end < found->count && sorted[end].slot == sorted[first].slot)
            end++;
        move_best_first(sorted + first, end - first);
        print(stream, found, sorted + first, end - first, extended);
    }
    free(sorted);
}

static void print_class(FILE *stream, const PictureObjects *found, const Detection *object) {
    fprintf(stream, "%s: %.0f%%", found->names->items[object->class_id], object->confidence * 100);
}

static void end_line(FILE *stream, const PictureObjects *found, Box box, bool extended) {
    double width = found->width, height = found->height;
    if (extended)
        fprintf(stream, "\t(left_x: %4ld   top_y: %4ld   width: %4ld   height: %4ld)",
                lround(left_of(box) * width), lround((box.y - box.height / 2) * height),
                lround(box.width * width), lround(box.height * height));
    fputc('\n', stream);
}

static void print_lines(FILE *stream, const PictureObjects *found, const Detection *classes,
                        int count, bool extended) {
    for (int i = 0; i < count; i++) {
        print_class(stream, found, &classes[i]);
        end_line(stream, found, classes->box, extended);
    }
}

static void print_one_line(FILE *stream, const PictureObjects *found, const Detection *classes,
                           int count, bool extended) {
    for (int i = 0; i < count; i++) {
        fputs(i ? ", " : "", stream);
        print_class(stream, found, &classes[i]);
        fputc(' ', stream);
    }
    end_line(stream, found, classes->box, extended);
}

static void print_label(FILE *stream, const PictureObjects *found, const Detection *classes,
                        int count, bool extended) {
    (void)found, (void)count, (void)extended;
    Box box = classes->box;
    // Darknet clips nothing here, but a number outside 0 to 1 would make the label a fault.
    if (fminf(box.x, box.y) < 0 || fmaxf(fmaxf(box.x, box.y), fmaxf(box.width, box.height)) > 1)
        box = box_clipped(box);
    fprintf(stream, "%d %2.4f %2.4f %2.4f %2.4f\n", classes->class_id, box.x, box.y, box.width,
            box.height);
}

void darknet_print_objects(FILE *stream, const PictureObjects *found, bool extended) {
    print_boxes(stream, found, print_lines, extended);
}

void darknet_print_frame(FILE *stream, const PictureObjects *found, bool extended) {
    print_boxes(stream, found, print_one_line, extended);
}

void darknet_print_labels(FILE *stream, const PictureObjects *found) {
    print_boxes(stream, found, print_label, false);
}

void darknet_print_json(FILE *stream, const PictureObjects *found, long frame_id) {
    fprintf(stream, "{\n \"frame_id\":%ld, \n", frame_id);
    if (found->path) {
        fputs(" \"filename\":", stream);
        json_print_string(stream, found->path);
        fputs(", \n", stream);
    }
    fputs(" \"objects\": [ \n", stream);
    for (int i = 0; i < found->count; i++) {
        const Detection *object = &found->objects[i];
        fprintf(stream, "%s  {\"class_id\":%d, \"name\":", i ? ", \n" : "", object->class_id);
        json_print_string(stream, found->names->items[object->class_id]);
        fprintf(stream,
                ", \"relative_coordinates\":{\"center_x\":%f, \"center_y\":%f, \"width\":%f, "
                "\"height\":%f}, \"confidence\":%f}",
                object->box.x, object->box.y, object->box.width, object->box.height,
                object->confidence);
    }
    fputs("\n ] \n}", stream);
}
