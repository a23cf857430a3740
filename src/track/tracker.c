#include "track/tracker.h"

#include <string.h>

#include "base/alloc.h"
#include "track/association.h"

// Each detection adds its confidence to the fourth power, or at least MIN_EVIDENCE. A sure object
// thus gets its number in its third frame, and a doubtful one in its seventh.
#define CONFIRMING_EVIDENCE 2.4F
#define MIN_EVIDENCE 0.35F

// A track that is missed lasts for this many frames, but at least and at most for these times.
enum { KEPT_FRAMES = 30, MIN_KEPT_SECONDS = 1, MAX_KEPT_SECONDS = 5 };

// NMS leaves one box for each class that a detector takes an object for.
#define SAME_BOX_IOU 0.9F

struct Tracker {
    TrackerOptions options;
    Track *tracks;
    int track_count, last_number;
    bool has_begun;
    LineCount *counts;
    int count_count;
};

Tracker *tracker_create(const TrackerOptions *options) {
    Tracker *tracker = NEW(Tracker);
    tracker->options = *options;
    return tracker;
}

void tracker_free(Tracker *tracker) {
    if (!tracker)
        return;
    for (int i = 0; i < tracker->track_count; i++)
        free(tracker->tracks[i].sides);
    free(tracker->tracks);
    free(tracker->counts);
    free(tracker);
}

static bool has_ended(const Track *track, double time) {
    double seconds = time - track->time_seen;
    if (track->frames_since_seen <= 1)
        return false;
    return track->number == NO_TRACK || seconds > MAX_KEPT_SECONDS ||
           (track->frames_since_seen > KEPT_FRAMES && (seconds > MIN_KEPT_SECONDS || seconds <= 0));
}

static void drop_ended_tracks(Tracker *tracker, double time) {
    int kept = 0;
    for (int i = 0; i < tracker->track_count; i++) {
        if (has_ended(&tracker->tracks[i], time))
            free(tracker->tracks[i].sides);
        else
            tracker->tracks[kept++] = tracker->tracks[i];
    }
    tracker->track_count = kept;
}

void tracker_skip(Tracker *tracker, int frames) {
    for (int i = 0; i < tracker->track_count; i++)
        tracker->tracks[i].frames_since_seen += frames;
    tracker->has_begun |= frames > 0;
}

static bool repeats_tracked_box(const Detection *objects, int count, const bool *is_taken,
                                int index) {
    for (int i = 0; i < count; i++)
        if (is_taken[i] && objects[i].class_id != objects[index].class_id &&
            box_iou(objects[i].box, objects[index].box) > SAME_BOX_IOU)
            return true;
    return false;
}

static void start_tracks(Tracker *tracker, const Detection *objects, int count, bool *is_taken) {
    for (int i = 0; i < count; i++) {
        Box box = objects[i].box;
        if (is_taken[i] || objects[i].confidence <= tracker->options.threshold ||
            !(box.width > 0 && box.height > 0) || repeats_tracked_box(objects, count, is_taken, i))
            continue;
        is_taken[i] = true;
        APPEND(tracker->tracks, tracker->track_count,
               (Track){.motion = motion_start(box),
                       .history = {box},
                       .class_id = objects[i].class_id,
                       .sides = NEW_ARRAY(LineSide, tracker->options.lines.count),
                       .detection = i});
    }
}

// A running majority vote.
static void vote_for_class(Track *track, const Detection *object) {
    track->class_lead += object->confidence * (object->class_id == track->class_id ? 1.F : -1.F);
    if (track->class_lead < 0) {
        track->class_id = object->class_id;
        track->class_lead = -track->class_lead;
    }
}

static void observe(Track *track, const Detection *object, double time) {
    if (track->hits > 0)
        motion_update(&track->motion, object->box, track->frames_since_seen);
    memmove(track->history + 1, track->history, sizeof(Box) * (TRACK_HISTORY - 1));
    track->history[0] = object->box;
    track->hits++;
    track->frames_since_seen = 0;
    track->time_seen = time;
    track->evidence += fmaxf(powf(fminf(object->confidence, 1), 4), MIN_EVIDENCE);
    vote_for_class(track, object);
}

static LineCount *count_for(Tracker *tracker, int line, int class_id) {
    for (int i = 0; i < tracker->count_count; i++)
        if (tracker->counts[i].line == line && tracker->counts[i].class_id == class_id)
            return &tracker->counts[i];
    APPEND(tracker->counts, tracker->count_count, (LineCount){.line = line, .class_id = class_id});
    return &tracker->counts[tracker->count_count - 1];
}

static void count_crossings(Tracker *tracker, Track *track, FrameTracks *result) {
    const Lines *lines = &tracker->options.lines;
    for (int i = 0; i < lines->count; i++) {
        LineSide *state = &track->sides[i];
        Direction before = state->side;
        if (!line_side_update(state, &lines->items[i], track->history[1], track->history[0]))
            continue;
        // It will cross again, and be counted, in the frame in which it is confirmed.
        if (track->number == NO_TRACK) {
            state->side = before;
            continue;
        }
        count_for(tracker, i, track->class_id)->totals[state->side]++;
        APPEND(result->crossings, result->crossing_count,
               (Crossing){i, track->number, track->class_id, state->side});
    }
}

FrameTracks tracker_update(Tracker *tracker, double time, const Detection *objects, int count) {
    FrameTracks result = {.numbers = NEW_ARRAY(int, count), .lines = tracker->options.lines};
    count = min_int(count, MAX_TRACKED_OBJECTS);
    bool *is_taken = NEW_ARRAY(bool, count), is_first_frame = !tracker->has_begun;
    tracker_skip(tracker, 1);
    drop_ended_tracks(tracker, time);
    associate(tracker->tracks, tracker->track_count, objects, count, tracker->options.threshold,
              is_taken);
    start_tracks(tracker, objects, count, is_taken);
    for (int i = 0; i < tracker->track_count; i++) {
        Track *track = &tracker->tracks[i];
        if (track->detection == UNMATCHED)
            continue;
        observe(track, &objects[track->detection], time);
        if (track->number == NO_TRACK && (is_first_frame || track->evidence >= CONFIRMING_EVIDENCE))
            track->number = ++tracker->last_number;
        result.numbers[track->detection] = track->number;
        count_crossings(tracker, track, &result);
    }
    for (int i = 0; i < tracker->count_count; i++)
        APPEND(result.counts, result.count_count, tracker->counts[i]);
    free(is_taken);
    return result;
}

const LineCount *tracker_counts(const Tracker *tracker, int *count) {
    *count = tracker->count_count;
    return tracker->counts;
}
