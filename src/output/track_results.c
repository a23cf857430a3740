#include "output/track_results.h"

#include "base/json.h"

void print_mot_line(FILE *stream, const FrameTracks *tracks, int index, const double box[4],
                    float confidence) {
    if (tracks->numbers[index] != NO_TRACK)
        fprintf(stream, "%d,%d,%.2f,%.2f,%.2f,%.2f,%.6f,-1,-1,-1\n", tracks->position + 1,
                tracks->numbers[index], box[0], box[1], box[2], box[3], confidence);
}

static void open_json_item(FILE *stream, int index, int line, int class_id, const Names *names) {
    fprintf(stream, "%s{\"line\":%d,\"class_id\":%d,\"name\":", index ? "," : "", line, class_id);
    json_print_string(stream, names->items[class_id]);
}

void print_json_counts(FILE *stream, const FrameTracks *tracks, const Names *names) {
    if (!tracks->lines.count)
        return;
    fputs(",\"crossings\":[", stream);
    for (int i = 0; i < tracks->crossing_count; i++) {
        const Crossing *crossing = &tracks->crossings[i];
        open_json_item(stream, i, crossing->line, crossing->class_id, names);
        fprintf(stream, ",\"track\":%d,\"direction\":\"%s\"}", crossing->track,
                direction_name(&tracks->lines.items[crossing->line], crossing->direction));
    }
    fputs("],\"counts\":[", stream);
    for (int i = 0; i < tracks->count_count; i++) {
        const LineCount *count = &tracks->counts[i];
        const Line *line = &tracks->lines.items[count->line];
        open_json_item(stream, i, count->line, count->class_id, names);
        fprintf(stream, ",\"%s\":%ld,\"%s\":%ld}", direction_name(line, 0), count->totals[0],
                direction_name(line, 1), count->totals[1]);
    }
    fputc(']', stream);
}

void print_text_crossings(FILE *stream, const FrameTracks *tracks, const Names *names) {
    for (int i = 0; i < tracks->crossing_count; i++) {
        const Crossing *crossing = &tracks->crossings[i];
        fprintf(stream, "  %s #%d crosses line %d, going %s\n", names->items[crossing->class_id],
                crossing->track, crossing->line,
                direction_name(&tracks->lines.items[crossing->line], crossing->direction));
    }
}

bool check_one_sequence(const Sequences *sequences, Error *error) {
    return sequences->sequences <= 1 ||
           FAIL(error,
                "%s starts a second sequence, and --format mot holds only one; track each in a "
                "run of its own, or use --format jsonl",
                sequences->name);
}

static void print_mot_frame(FILE *stream, const RecordedFrame *frame, const FrameTracks *tracks) {
    for (int i = 0; i < frame->count; i++) {
        Box box = frame->objects[i].box;
        print_mot_line(
            stream, tracks, i,
            (double[]){box.x - box.width / 2, box.y - box.height / 2, box.width, box.height},
            frame->objects[i].confidence);
    }
}

// Whatever else the record holds, such as keypoints, stays in it.
static void print_json_frame(FILE *stream, const RecordedFrame *frame, const FrameTracks *tracks,
                             const Sequences *sequences) {
    cJSON *objects = cJSON_GetObjectItemCaseSensitive(frame->record, "objects");
    cJSON *next = objects ? objects->child : NULL;
    for (int i = 0; next && tracks->numbers; i++) {
        cJSON *object = next;
        next = object->next;
        cJSON_DeleteItemFromObjectCaseSensitive(object, "track");
        if (tracks->numbers[i] != NO_TRACK)
            cJSON_AddNumberToObject(object, "track", tracks->numbers[i]);
        if (!is_reported(&sequences->options, frame->objects[i].confidence, tracks->numbers[i]))
            cJSON_Delete(cJSON_DetachItemViaPointer(objects, object));
    }
    cJSON_DeleteItemFromObjectCaseSensitive(frame->record, "crossings");
    cJSON_DeleteItemFromObjectCaseSensitive(frame->record, "counts");
    fputc('{', stream);
    json_print_members(stream, frame->record);
    print_json_counts(stream, tracks, sequences->names);
    fputs("}\n", stream);
}

bool print_recorded_tracks(FILE *stream, RecordedDetections *recorded, Sequences *sequences,
                           bool as_mot, Error *error) {
    for (RecordedFrame frame; recorded_next(recorded, &frame, error);) {
        if (!frame.record)
            return true;
        FramePlace place = {frame.file, frame.number, frame.has_time, frame.time, frame.has_gaps};
        FrameTracks tracks = {0};
        if (frame.has_failed)
            warning("%s: nn detect failed on it, so it has no tracks", frame.file);
        else
            tracks = sequences_add(sequences, place, frame.objects, frame.count);
        bool ok = !as_mot || check_one_sequence(sequences, error);
        if (!as_mot)
            print_json_frame(stream, &frame, &tracks, sequences);
        else if (ok && !frame.has_failed)
            print_mot_frame(stream, &frame, &tracks);
        frame_tracks_free(&tracks);
        if (!ok)
            return false;
    }
    return false;
}
