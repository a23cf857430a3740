#include "track/recorded.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "input/piped_lines.h"
#include "track/mot_file.h"
#include "track/tracker.h"

enum { MAX_FILE_BYTES = 1 << 30, MAX_CLASS_ID = 1 << 20 };
#define RECORD_ADVICE "give what nn detect --format jsonl writes"

struct RecordedDetections {
    const char *path;
    bool is_piped;
    TextFile text;
    PipedLines piped;
    int line_number;
    char *first_line; // of JSON Lines, until it has been given out
    bool is_mot;
    MotRows rows;
    int next_row, first_frame;
    Names names;
    RecordedFrame frame;
};

// Skips blank lines. At the end the line is NULL.
static bool next_line(RecordedDetections *recorded, char **line, Error *error) {
    do {
        recorded->line_number++;
        Piped status = PIPED_LINE;
        if (recorded->is_piped)
            status = piped_lines_next(&recorded->piped, true, line, error);
        else
            *line = text_next_line(&recorded->text);
        if (status == PIPED_VIDEO)
            return FAIL(error, "this is not text; to track a video, use nn detect --track");
        if (status == PIPED_FAILED)
            return false;
        *line = status == PIPED_LINE && *line ? trim_blanks(*line) : NULL;
    } while (*line && !**line);
    return true;
}

static bool name_place(const RecordedDetections *recorded, Error *error) {
    error_prepend(error, "%s:%d: ", recorded->path, recorded->line_number);
    return false;
}

static bool read_start(RecordedDetections *recorded, Error *error) {
    char *line;
    if (!next_line(recorded, &line, error))
        return false;
    recorded->is_mot = !line || *line != '{';
    if (!recorded->is_mot) {
        recorded->first_line = line;
        return true;
    }
    while (line)
        if (!mot_add_line(&recorded->rows, line, recorded->line_number, error) ||
            !next_line(recorded, &line, error))
            return false;
    mot_sort(&recorded->rows);
    recorded->first_frame = !recorded->rows.count || recorded->rows.items[0].frame > 0;
    if (!recorded->first_frame)
        warning("%s counts frames from 0; results in MOT's format count from 1", recorded->path);
    return true;
}

RecordedDetections *recorded_open(const char *path, Error *error) {
    RecordedDetections *recorded = NEW(RecordedDetections);
    recorded->is_piped = strcmp(path, "-") == 0;
    recorded->path = recorded->is_piped ? "standard input" : path;
    if ((recorded->is_piped || text_open(&recorded->text, path, MAX_FILE_BYTES, error)) &&
        (read_start(recorded, error) || name_place(recorded, error)))
        return recorded;
    recorded_close(recorded);
    return NULL;
}

static void forget_frame(RecordedDetections *recorded) {
    cJSON_Delete(recorded->frame.record);
    free(recorded->frame.objects);
    recorded->frame = (RecordedFrame){0};
}

void recorded_close(RecordedDetections *recorded) {
    if (!recorded)
        return;
    forget_frame(recorded);
    text_close(&recorded->text);
    piped_lines_free(&recorded->piped);
    names_free(&recorded->names);
    free(recorded->rows.items);
    free(recorded);
}

const Names *recorded_names(const RecordedDetections *recorded) {
    return &recorded->names;
}

static cJSON *next_mot_record(RecordedDetections *recorded) {
    const MotRow *row = recorded->rows.items + recorded->next_row;
    int frame = row->frame;
    recorded->line_number = row->line;
    cJSON *record = cJSON_CreateObject();
    cJSON_AddStringToObject(record, "file", recorded->path);
    cJSON_AddNumberToObject(record, "frame", frame - recorded->first_frame);
    cJSON *objects = cJSON_AddArrayToObject(record, "objects");
    for (; recorded->next_row < recorded->rows.count && row->frame == frame; row++) {
        cJSON *object = cJSON_CreateObject();
        cJSON_AddNumberToObject(object, "class_id", 0);
        cJSON_AddStringToObject(object, "name", "0");
        cJSON_AddNumberToObject(object, "confidence", row->confidence);
        cJSON_AddItemToObject(object, "box", cJSON_CreateDoubleArray(row->box, 4));
        cJSON_AddItemToArray(objects, object);
        recorded->next_row++;
    }
    return record;
}

// NaN if it is missing or no number.
static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

static void learn_name(Names *names, int class_id, const char *name) {
    while (names->count <= class_id) {
        char *number = must_format("%d", names->count);
        APPEND(names->items, names->count, number);
    }
    if (name && strcmp(name, names->items[class_id]) != 0) {
        free(names->items[class_id]);
        names->items[class_id] = must_strdup(name);
    }
}

static bool read_object(RecordedDetections *recorded, const cJSON *object, Error *error) {
    const cJSON *box = cJSON_GetObjectItemCaseSensitive(object, "box");
    float sides[4], confidence = (float)number_in(object, "confidence");
    bool ok = cJSON_GetArraySize(box) == 4 && isfinite(confidence);
    for (int i = 0; i < 4; i++) {
        sides[i] = (float)cJSON_GetNumberValue(cJSON_GetArrayItem(box, i));
        ok &= isfinite(sides[i]) && (i < 2 || sides[i] >= 0);
    }
    double class_id = cJSON_HasObjectItem(object, "class_id") ? number_in(object, "class_id") : 0;
    if (!ok || !(class_id >= 0 && class_id < MAX_CLASS_ID))
        return FAIL(error, "an object needs a class_id, a confidence and a box of left, top, "
                           "width and height; " RECORD_ADVICE);
    RecordedFrame *frame = &recorded->frame;
    if (frame->count == MAX_TRACKED_OBJECTS)
        return FAIL(error, "the frame is over the limit of %d objects", MAX_TRACKED_OBJECTS);
    learn_name(&recorded->names, (int)class_id,
               cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, "name")));
    APPEND(
        frame->objects, frame->count,
        (Detection){.box = {sides[0] + sides[2] / 2, sides[1] + sides[3] / 2, sides[2], sides[3]},
                    .confidence = confidence,
                    .class_id = (int)class_id});
    return true;
}

static bool read_record(RecordedDetections *recorded, Error *error) {
    RecordedFrame *frame = &recorded->frame;
    const cJSON *objects = cJSON_GetObjectItemCaseSensitive(frame->record, "objects"), *object;
    const char *file =
        cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(frame->record, "file"));
    double number = number_in(frame->record, "frame");
    frame->file = file ? file : recorded->path;
    frame->has_failed = cJSON_HasObjectItem(frame->record, "error");
    frame->number = number >= 0 && number < INT_MAX ? (int)number : -1;
    frame->time = number_in(frame->record, "time");
    frame->has_time = isfinite(frame->time);
    frame->has_gaps = recorded->is_mot;
    if (!frame->has_failed && !cJSON_IsArray(objects))
        return FAIL(error, "the record has no list of objects; " RECORD_ADVICE);
    cJSON_ArrayForEach(object, objects) {
        if (!read_object(recorded, object, error))
            return false;
    }
    return true;
}

static bool next_record(RecordedDetections *recorded, Error *error) {
    if (recorded->is_mot) {
        if (recorded->next_row < recorded->rows.count)
            recorded->frame.record = next_mot_record(recorded);
        return true;
    }
    char *line = recorded->first_line;
    recorded->first_line = NULL;
    if (!line && !next_line(recorded, &line, error))
        return false;
    return !line || (recorded->frame.record = json_parse_record(line)) != NULL ||
           FAIL(error, "the line is not one whole JSON record; " RECORD_ADVICE);
}

bool recorded_next(RecordedDetections *recorded, RecordedFrame *frame, Error *error) {
    forget_frame(recorded);
    bool ok =
        next_record(recorded, error) && (!recorded->frame.record || read_record(recorded, error));
    *frame = recorded->frame;
    return ok || name_place(recorded, error);
}
