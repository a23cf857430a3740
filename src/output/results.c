#include "output/results.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/json.h"
#include "base/path.h"
#include "output/geometry_records.h"
#include "output/track_results.h"

enum { COCO_CLASSES = 80, MAX_ID_DIGITS = 15 };

typedef struct {
    double left, top, width, height;
} PixelBox;

// Its edges are rounded as they are printed, so that left + width cannot pass the picture's edge.
static PixelBox pixel_box(Box box, const Image *image) {
    const double centre[] = {box.x, box.y}, size[] = {box.width, box.height};
    const double extent[] = {image->width, image->height};
    double low[2], high[2];
    for (int i = 0; i < 2; i++) {
        low[i] = round(100 * extent[i] * fmin(fmax(centre[i] - size[i] / 2, 0), 1)) / 100;
        high[i] = round(100 * extent[i] * fmin(fmax(centre[i] + size[i] / 2, 0), 1)) / 100;
    }
    return (PixelBox){low[0], low[1], high[0] - low[0], high[1] - low[1]};
}

static void print_box(FILE *stream, const FrameResult *result, const Detection *object) {
    PixelBox box = pixel_box(object->box, &result->frame->image);
    fprintf(stream, "%.2f,%.2f,%.2f,%.2f", box.left, box.top, box.width, box.height);
}

static int track_of(const FrameResult *result, const Detection *object) {
    return track_number(&result->tracks, (int)(object - result->objects));
}

static void print_track(FILE *stream, const char *label, const FrameResult *result,
                        const Detection *object) {
    if (track_of(result, object) != NO_TRACK)
        fprintf(stream, "%s%d", label, track_of(result, object));
}

// Says whether the frame has results, whose count or list continues the line.
static bool print_text_frame(FILE *stream, const Frame *frame) {
    print_escaped_name(stream, frame->input.path);
    if (frame->number != NOT_VIDEO)
        fprintf(stream, ", frame %d at %.3f s", frame->number, frame->time);
    fputs(frame->input.problem ? ": failed\n" : ":", stream);
    return !frame->input.problem;
}

static void print_text(FILE *stream, const FrameResult *result, const Names *names) {
    const Frame *frame = result->frame;
    if (print_text_frame(stream, frame))
        fprintf(stream, " %d object%s\n", result->count, result->count == 1 ? "" : "s");
    for (const Detection *at = result->objects; at < result->objects + result->count; at++) {
        PixelBox box = pixel_box(at->box, &frame->image);
        fprintf(stream, "  %-14s %3.0f%%  left %4.0f  top %4.0f  width %4.0f  height %4.0f",
                names->items[at->class_id], 100 * at->confidence, box.left, box.top, box.width,
                box.height);
        print_track(stream, "  track ", result, at);
        fputc('\n', stream);
    }
    print_text_crossings(stream, &result->tracks, names);
}

static void print_text_classes(FILE *stream, const FrameResult *result, const Names *names) {
    if (print_text_frame(stream, result->frame))
        fputc('\n', stream);
    for (const Detection *at = result->objects; at < result->objects + result->count; at++)
        fprintf(stream, "  %6.2f%%  %s\n", 100 * at->confidence, names->items[at->class_id]);
}

const ResultFormat text_results = {"", "", "", print_text, NULL, false};
const ResultFormat text_classes = {"", "", "", print_text_classes, NULL, false};

static void print_json_key(FILE *stream, const char *path) {
    fputs("{\"file\":", stream);
    json_print_string(stream, path);
}

static void print_json_frame(FILE *stream, const Frame *frame) {
    print_json_key(stream, frame->input.path);
    if (frame->number != NOT_VIDEO)
        fprintf(stream, ",\"frame\":%d,\"time\":%.6f", frame->number, frame->time);
}

// Says whether the frame has results, which continue the record.
static bool open_json_record(FILE *stream, const Frame *frame) {
    print_json_frame(stream, frame);
    if (!frame->input.problem)
        return true;
    fputs(",\"error\":", stream);
    json_print_string(stream, frame->input.problem);
    fputs("}\n", stream);
    return false;
}

static void open_json_class(FILE *stream, const FrameResult *result, int index,
                            const Names *names) {
    const Detection *object = &result->objects[index];
    fprintf(stream, "%s{\"class_id\":%d,\"name\":", index ? "," : "", object->class_id);
    json_print_string(stream, names->items[object->class_id]);
    fprintf(stream, ",\"confidence\":%.6f", object->confidence);
}

static void print_jsonl(FILE *stream, const FrameResult *result, const Names *names) {
    const Frame *frame = result->frame;
    if (!open_json_record(stream, frame))
        return;
    fprintf(stream, ",\"width\":%d,\"height\":%d,\"objects\":[", frame->image.width,
            frame->image.height);
    for (int i = 0; i < result->count; i++) {
        open_json_class(stream, result, i, names);
        fputs(",\"box\":[", stream);
        print_box(stream, result, &result->objects[i]);
        fputc(']', stream);
        print_json_geometry(stream, result->objects[i].geometry, frame->image.width,
                            frame->image.height);
        print_track(stream, ",\"track\":", result, &result->objects[i]);
        fputc('}', stream);
    }
    fputc(']', stream);
    print_json_counts(stream, &result->tracks, names);
    fputs("}\n", stream);
}

static void print_jsonl_classes(FILE *stream, const FrameResult *result, const Names *names) {
    if (!open_json_record(stream, result->frame))
        return;
    fputs(",\"classes\":[", stream);
    for (int i = 0; i < result->count; i++) {
        open_json_class(stream, result, i, names);
        fputc('}', stream);
    }
    fputs("]}\n", stream);
}

const ResultFormat jsonl_results = {"", "", "", print_jsonl, print_json_key, false};
const ResultFormat jsonl_classes = {"", "", "", print_jsonl_classes, print_json_key, false};

int coco_category(int class_id, int classes) {
    static const int unused[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    int category = class_id + 1;
    for (int i = 0; classes == COCO_CLASSES && i < COUNT_OF(unused); i++)
        category += category >= unused[i];
    return category;
}

// The number in COCO's own names, 000000000042.jpg and COCO_val2014_000000000042.jpg. Else the
// stem as text, since day1_007 and day2_007 must not share an id.
static void print_image_id(FILE *stream, const char *path) {
    const char *name = path_name(path);
    char *stem = must_format("%.*s", (int)(path_extension(name) - name), name);
    const char *id = strncmp(stem, "COCO_", strlen("COCO_")) == 0 ? strrchr(stem, '_') + 1 : stem;
    size_t digits = strspn(id, "0123456789");
    if (digits > 0 && digits <= MAX_ID_DIGITS && id[digits] == '\0')
        fprintf(stream, "%lld", strtoll(id, NULL, 10));
    else
        json_print_string(stream, stem);
    free(stem);
}

static void print_coco(FILE *stream, const FrameResult *result, const Names *names) {
    for (const Detection *at = result->objects; at < result->objects + result->count; at++) {
        fputc(',', stream);
        print_json_frame(stream, result->frame);
        fputs(",\"image_id\":", stream);
        print_image_id(stream, result->frame->input.path);
        fprintf(stream, ",\"category_id\":%d,\"name\":", coco_category(at->class_id, names->count));
        json_print_string(stream, names->items[at->class_id]);
        fputs(",\"bbox\":[", stream);
        print_box(stream, result, at);
        fprintf(stream, "],\"score\":%.6f", at->confidence);
        print_coco_geometry(stream, at->geometry, result->frame->image.width,
                            result->frame->image.height);
        print_track(stream, ",\"track\":", result, at);
        fputs("}\n", stream);
    }
}

const ResultFormat coco_results = {"[\n", "]\n", ",", print_coco, print_json_key, false};

// A box with no area would be a fault in a label file.
static void print_yolo(FILE *stream, const FrameResult *result, const Names *names) {
    (void)names;
    for (const Detection *at = result->objects; at < result->objects + result->count; at++) {
        Box box = box_clipped(at->box);
        if (fminf(box.width, box.height) > 1e-6F)
            fprintf(stream, "%d %.6f %.6f %.6f %.6f\n", at->class_id, box.x, box.y, box.width,
                    box.height);
    }
}

const ResultFormat yolo_results = {"", "", "", print_yolo, NULL, false};

static void print_mot(FILE *stream, const FrameResult *result, const Names *names) {
    (void)names;
    for (int i = 0; i < result->count; i++) {
        PixelBox box = pixel_box(result->objects[i].box, &result->frame->image);
        print_mot_line(stream, &result->tracks, i,
                       (double[]){box.left, box.top, box.width, box.height},
                       result->objects[i].confidence);
    }
}

const ResultFormat mot_results = {"", "", "", print_mot, NULL, false};

// An apostrophe keeps a spreadsheet from running the text as a formula.
static void print_csv_text(FILE *stream, const char *text) {
    const char *first = text + strspn(text, " ");
    fputs(*first && strchr("=+-@\t\r\n", *first) ? "\"'" : "\"", stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputc('"', stream);
}

static void print_csv_rows(FILE *stream, const FrameResult *result, const Names *names,
                           bool has_boxes) {
    const Frame *frame = result->frame;
    for (const Detection *at = result->objects; at < result->objects + result->count; at++) {
        print_csv_text(stream, frame->input.path);
        fprintf(stream, ",%d,", at->class_id);
        print_csv_text(stream, names->items[at->class_id]);
        fprintf(stream, ",%.6f", at->confidence);
        if (has_boxes) {
            fputc(',', stream);
            print_box(stream, result, at);
        }
        if (frame->number == NOT_VIDEO)
            fputs(",,", stream);
        else
            fprintf(stream, ",%d,%.6f", frame->number, frame->time);
        if (result->tracks.numbers)
            fputc(',', stream);
        print_track(stream, "", result, at);
        fputc('\n', stream);
    }
}

static void print_csv(FILE *stream, const FrameResult *result, const Names *names) {
    print_csv_rows(stream, result, names, true);
}

static void print_csv_classes(FILE *stream, const FrameResult *result, const Names *names) {
    print_csv_rows(stream, result, names, false);
}

const ResultFormat csv_results = {
    "file,class_id,name,confidence,left,top,width,height,frame,time\n",
    "",
    "",
    print_csv,
    print_csv_text,
    true};
const ResultFormat tracked_csv_results = {
    "file,class_id,name,confidence,left,top,width,height,frame,time,track\n",
    "",
    "",
    print_csv,
    print_csv_text,
    true};
const ResultFormat csv_classes = {
    "file,class_id,name,confidence,frame,time\n", "", "", print_csv_classes, print_csv_text, true};
