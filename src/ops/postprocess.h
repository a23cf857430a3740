// Post-processing, from the heads' tensors to objects: decoding, the threshold, and NMS.
#pragma once

#include "image/fit.h"
#include "ops/head.h"
#include "ops/nms.h"

typedef struct {
    int candidates; // before NMS; above the capacity, nothing else holds
    int kept;
    int not_finite;            // a head held a NaN or an infinity
    int needs_nms;             // the device has left NMS of a very large class to the host
    unsigned long long extras; // floats needed; above extra_capacity, none can be used
} DetectionCounts;

// One input of a head.
typedef struct {
    const Head *head;
    View view;
} HeadView;

// `heads` is in host memory, and the other pointers are the device's.
typedef struct {
    const HeadView *heads;
    int head_count;
    const Placement *placements;
    int picture_count;
    float threshold;
    bool best_class; // a box gives only its best class
    Nms nms;
    int max_objects; // 0 for no limit. A device may keep more, but drops none of the best

    int capacity;            // candidates for each picture
    void *scratch;           // of postprocess_scratch_bytes
    DetectionCounts *counts; // [picture]
    Detection *detections;   // [picture][capacity], in no order
    int extra_capacity;      // 0 leaves out keypoints and masks
    float *extras;           // [picture][extra_capacity]: see ops/extras.h
} Postprocessing;

static inline size_t postprocess_scratch_bytes(int pictures, int capacity) {
    return (size_t)pictures * (sizeof(DetectionCounts) + 2 * sizeof(Detection) * capacity);
}

void postprocess(const Postprocessing *job);

// Where decoding puts the candidates of one picture.
typedef struct {
    const Postprocessing *job;
    int picture;
    DetectionCounts *counts;
    Detection *items;
} Candidates;

// Adds it if its score passes the threshold. The box is in fractions of the network's input.
PORTABLE void offer_candidate(const Candidates *candidates, Box box, float score, int class_id,
                              int slot) {
    const Postprocessing *job = candidates->job;
    if (!isfinite(score) || !isfinite(box.x + box.y + box.width + box.height))
        candidates->counts->not_finite = true;
    if (!(score > job->threshold))
        return;
#ifdef __CUDA_ARCH__
    int place = atomicAdd(&candidates->counts->candidates, 1);
#else
    int place = candidates->counts->candidates++;
#endif
    Detection found = {
        box_in_picture(box, &job->placements[candidates->picture]), score, class_id, slot, 0, NULL};
    if (place < job->capacity)
        candidates->items[place] = found;
}

// For a slot of one of Darknet's heads, whose number in the network is `number`. It takes every
// `step`-th class from `first`, so that threads can share a slot.
PORTABLE void offer_slot(const Candidates *candidates, const Head *head, Slot slot, int number,
                         int first, int step) {
    Box box = slot_box(head, slot);
    ScoreTerms terms = slot_score_terms(head, slot, slot_objectness(head, slot));
    if (!candidates->job->best_class) {
        for (int class_id = first; class_id < head->classes; class_id += step)
            offer_candidate(candidates, box, slot_score(head, slot, terms, class_id), class_id,
                            number);
    } else if (first == 0) {
        int best = 0;
        float best_score = -INFINITY;
        for (int class_id = 0; class_id < head->classes; class_id++) {
            float score = slot_score(head, slot, terms, class_id);
            if (score > best_score || isnan(score))
                best = class_id, best_score = score;
        }
        offer_candidate(candidates, box, best_score, best, number);
    }
}
