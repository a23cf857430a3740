#include "track/sequence.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

static void note_counts(const Sequences *sequences) {
    int count;
    const LineCount *counts = tracker_counts(sequences->tracker, &count);
    const char *name = *sequences->name ? sequences->name : ".";
    for (int i = 0; i < sequences->options.lines.count; i++) {
        const Line *line = &sequences->options.lines.items[i];
        bool is_crossed = false;
        for (const LineCount *at = counts; at && at < counts + count; at++) {
            if (at->line != i)
                continue;
            is_crossed = true;
            note("%s: line %d, %s: %ld %s, %ld %s", name, i, sequences->names->items[at->class_id],
                 at->totals[0], direction_name(line, 0), at->totals[1], direction_name(line, 1));
        }
        if (!is_crossed)
            note("%s: line %d: nothing crossed it", name, i);
    }
}

void sequences_finish(Sequences *sequences) {
    if (sequences->name)
        note_counts(sequences);
    tracker_free(sequences->tracker);
    free(sequences->name);
    sequences->tracker = NULL;
    sequences->name = NULL;
}

FrameTracks sequences_add(Sequences *sequences, FramePlace place, const Detection *objects,
                          int count) {
    bool is_picture = place.number < 0;
    size_t length = is_picture ? (size_t)(path_name(place.file) - place.file) : strlen(place.file);
    if (!sequences->name || strlen(sequences->name) != length ||
        strncmp(sequences->name, place.file, length) != 0 ||
        (!is_picture && place.number <= sequences->position)) {
        sequences_finish(sequences);
        sequences->name = must_format("%.*s", (int)length, place.file);
        sequences->tracker = tracker_create(&sequences->options);
        sequences->position = -1;
        sequences->sequences++;
    }
    int position = is_picture ? sequences->position + 1 : place.number;
    if (place.has_gaps)
        tracker_skip(sequences->tracker, position - sequences->position - 1);
    sequences->position = position;
    double time = place.has_time ? place.time : position / sequences->frame_rate;
    FrameTracks tracks = tracker_update(sequences->tracker, time, objects, count);
    tracks.position = position;
    return tracks;
}
