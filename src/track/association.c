// Low-scoring detections get a stage of their own, as in ByteTrack. As in OC-SORT, a match should
// keep the track's observed direction, and a track that the filter has lost is sought where it was
// last seen. Boxes are enlarged before their overlap is measured, for quick or small objects.
#include "track/association.h"

#include <limits.h>

#include "base/alloc.h"

enum { MAX_CANDIDATES = 16 }; // for one track: those that overlap it most

// Boxes are enlarged by these shares: always, in a young track, and for each frame that is missed.
#define BUFFER 0.3F
#define YOUNG_BUFFER 0.3F
#define BUFFER_PER_FRAME 0.013F
#define MAX_BUFFERED_FRAMES 15

#define DIRECTION_WEIGHT 0.1F
// A track that has been missed gives way to one that has not.
#define PENALTY_PER_FRAME 0.011F
#define MAX_PENALTY 0.1F

typedef struct {
    bool confirmed;     // which tracks take part
    bool low_scoring;   // which detections do
    bool from_last_box; // instead of the filter's prediction
    bool any_class;
    int max_frames_since_seen;
    float min_overlap;
} Stage;

static const Stage stages[] = {
    {.confirmed = true, .max_frames_since_seen = INT_MAX, .min_overlap = 0.25F},
    {.confirmed = true, .low_scoring = true, .max_frames_since_seen = 3, .min_overlap = 0.5F},
    {.confirmed = true, .from_last_box = true, .max_frames_since_seen = 12, .min_overlap = 0.3F},
    {.max_frames_since_seen = INT_MAX, .min_overlap = 0.5F},
    // Detectors waver between classes such as car and truck.
    {.confirmed = true, .any_class = true, .max_frames_since_seen = 5, .min_overlap = 0.6F},
    {.confirmed = true,
     .any_class = true,
     .low_scoring = true,
     .max_frames_since_seen = 3,
     .min_overlap = 0.6F},
};

typedef struct {
    float x;
    int index;
} Centre;

typedef struct {
    const Detection *detections;
    int count;
    Centre *centres; // from left to right
    float max_width;
    float threshold;
    bool *is_taken;
} FrameIndex;

static Box enlarged(Box box, float share) {
    return (Box){box.x, box.y, box.width * (1 + share), box.height * (1 + share)};
}

// Heights tell apart objects that pass one another at different distances.
static float overlap_of(Box expected, Box box, float buffer) {
    float shared = fmaxf(span_overlap(expected.y, expected.height, box.y, box.height), 0);
    return box_iou(enlarged(expected, buffer), enlarged(box, buffer)) *
           sqrtf(shared / span_enclosure(expected.y, expected.height, box.y, box.height));
}

// The cosine between the track's recent movement and that to the box; near 0 if it stands still.
static float direction_agreement(const Track *track, Box box) {
    Box last = track->history[0], earlier = track->history[min_int(track->hits, TRACK_HISTORY) - 1];
    float ux = last.x - earlier.x, uy = last.y - earlier.y;
    float vx = box.x - earlier.x, vy = box.y - earlier.y;
    return (ux * vx + uy * vy) /
           (hypotf(ux, uy) * hypotf(vx, vy) + 0.01F * box.height * box.height);
}

static int first_centre_from(const FrameIndex *frame, float x) {
    int low = 0, high = frame->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (frame->centres[middle].x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void keep_if_strong(Pairing *candidates, int *count, Pairing pairing) {
    if (*count < MAX_CANDIDATES) {
        candidates[(*count)++] = pairing;
        return;
    }
    Pairing *weakest = candidates;
    for (Pairing *at = candidates; at < candidates + *count; at++)
        weakest = at->weight < weakest->weight ? at : weakest;
    if (pairing.weight > weakest->weight)
        *weakest = pairing;
}

static int find_candidates(const FrameIndex *frame, const Stage *stage, const Track *track, int row,
                           Pairing *candidates) {
    int frames = track->frames_since_seen, count = 0;
    Box expected =
        stage->from_last_box ? track->history[0] : motion_predict(&track->motion, frames);
    float buffer = stage->from_last_box
                       ? 0
                       : BUFFER + YOUNG_BUFFER / (float)track->hits +
                             BUFFER_PER_FRAME * (float)min_int(frames, MAX_BUFFERED_FRAMES);
    float penalty = fminf(PENALTY_PER_FRAME * (float)(frames - 1), MAX_PENALTY);
    float reach = (1 + buffer) * (expected.width + frame->max_width) / 2;
    for (int i = first_centre_from(frame, expected.x - reach);
         i < frame->count && frame->centres[i].x <= expected.x + reach; i++) {
        int index = frame->centres[i].index;
        const Detection *detection = &frame->detections[index];
        if (frame->is_taken[index] ||
            (detection->confidence <= frame->threshold) != stage->low_scoring ||
            (!stage->any_class && detection->class_id != track->class_id))
            continue;
        float overlap = overlap_of(expected, detection->box, buffer);
        if (overlap >= stage->min_overlap) {
            float bonus = DIRECTION_WEIGHT * direction_agreement(track, detection->box);
            keep_if_strong(candidates, &count, (Pairing){row, index, overlap + bonus - penalty});
        }
    }
    return count;
}

static void match_stage(const FrameIndex *frame, const Stage *stage, Track *tracks, int track_count,
                        Pairing *pairings) {
    int count = 0;
    for (int i = 0; i < track_count; i++)
        if (tracks[i].detection == UNMATCHED &&
            (tracks[i].number != NO_TRACK) == stage->confirmed &&
            tracks[i].frames_since_seen <= stage->max_frames_since_seen)
            count += find_candidates(frame, stage, &tracks[i], i, pairings + count);
    if (count == 0)
        return;
    int *matches = best_assignment(pairings, count, track_count, frame->count);
    for (int i = 0; i < track_count; i++) {
        if (matches[i] != UNMATCHED) {
            tracks[i].detection = matches[i];
            frame->is_taken[matches[i]] = true;
        }
    }
    free(matches);
}

static int compare_centres(const void *left, const void *right) {
    const Centre *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : a->index - b->index;
}

void associate(Track *tracks, int track_count, const Detection *detections, int count,
               float threshold, bool *is_taken) {
    FrameIndex frame = {detections, count, NEW_ARRAY(Centre, count), .threshold = threshold};
    frame.is_taken = is_taken;
    for (int i = 0; i < count; i++) {
        frame.centres[i] = (Centre){detections[i].box.x, i};
        frame.max_width = fmaxf(frame.max_width, detections[i].box.width);
    }
    qsort(frame.centres, (size_t)count, sizeof *frame.centres, compare_centres);
    for (int i = 0; i < track_count; i++)
        tracks[i].detection = UNMATCHED;
    Pairing *pairings = NEW_ARRAY(Pairing, track_count * MAX_CANDIDATES);
    for (int i = 0; i < COUNT_OF(stages); i++)
        match_stage(&frame, &stages[i], tracks, track_count, pairings);
    free(pairings);
    free(frame.centres);
}
