#include "ops/search.h"

#include <stdlib.h>

static int suppression_order(const void *a, const void *b) {
    return detection_precedes(b, a) - detection_precedes(a, b);
}

static int confidence_order(const void *left, const void *right) {
    const Detection *a = left, *b = right;
    if (a->confidence != b->confidence)
        return a->confidence > b->confidence ? -1 : 1;
    return suppression_order(a, b);
}

void sort_by_confidence(Detection *detections, int count) {
    if (count > 1)
        qsort(detections, (size_t)count, sizeof *detections, confidence_order);
}

int suppress_overlaps(Detection *detections, int count, float threshold, NmsKind kind, float beta) {
    if (threshold <= 0 || count < 2)
        return count;
    qsort(detections, (size_t)count, sizeof *detections, suppression_order);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        bool suppressed = false;
        for (int j = kept - 1;
             !suppressed && j >= 0 && detections[j].class_id == detections[i].class_id; j--)
            suppressed = box_overlap(detections[j].box, detections[i].box, kind, beta) > threshold;
        if (!suppressed)
            detections[kept++] = detections[i];
    }
    return kept;
}

static void add_candidates(const Search *search, int picture, const Head *head, Slot slot,
                           int number) {
    DetectionCounts *counts = &search->counts[picture];
    float objectness = slot_objectness(head, slot);
    counts->not_finite |= !isfinite(slot_value(slot, head_box_values(head)));
    if (!slot_may_pass(head, objectness, search->threshold))
        return;
    Box box = box_in_picture(slot_box(head, slot), &search->placements[picture]);
    counts->not_finite |= !isfinite(box.x + box.y + box.width + box.height);
    ScoreTerms terms = slot_score_terms(head, slot, objectness);
    Detection *detections = search->detections + (size_t)picture * search->capacity;
    for (int class_id = 0; class_id < head->classes; class_id++) {
        float score = slot_score(head, slot, terms, class_id);
        counts->not_finite |= !isfinite(score);
        if (score > search->threshold && counts->candidates++ < search->capacity)
            detections[counts->candidates - 1] = (Detection){box, score, class_id, number};
    }
}

static void search_picture(const Search *search, int picture) {
    DetectionCounts *counts = &search->counts[picture];
    *counts = (DetectionCounts){0};
    int number = 0;
    for (const HeadView *at = search->heads; at < search->heads + search->head_count; at++)
        for (int i = 0; i < head_slot_count(at->head, &at->view); i++)
            add_candidates(search, picture, at->head, head_slot(at->head, &at->view, picture, i),
                           number++);
    const Head *last = search->heads[search->head_count - 1].head;
    if (counts->candidates <= search->capacity)
        counts->kept = suppress_overlaps(search->detections + (size_t)picture * search->capacity,
                                         counts->candidates, search->nms_threshold, last->nms_kind,
                                         last->nms_beta);
}

void search_objects(const Search *search) {
#pragma omp parallel for if (search->picture_count > 1)
    for (int picture = 0; picture < search->picture_count; picture++)
        search_picture(search, picture);
}
