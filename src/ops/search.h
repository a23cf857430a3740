// From the heads' tensors to objects: decoding, the threshold, and non-maximum suppression.
#pragma once

#include "core/detection.h"
#include "image/fit.h"
#include "ops/head.h"

typedef struct {
    int candidates; // before suppression; above the search's capacity, nothing else holds
    int kept;
    int not_finite; // a head held a NaN or an infinity
} DetectionCounts;

typedef struct {
    const Head *head;
    View view;
} HeadView;

// `heads` is in host memory, and the other pointers are the device's.
typedef struct {
    const HeadView *heads;
    int head_count;
    Shape input;
    const Placement *placements;
    int picture_count;
    float threshold, nms_threshold; // an nms_threshold of 0 suppresses nothing

    int capacity;            // candidates for each picture
    void *scratch;           // of search_scratch_bytes
    DetectionCounts *counts; // [picture]
    Detection *detections;   // [picture][capacity], in no order
} Search;

static inline size_t search_scratch_bytes(int pictures, int capacity) {
    return (size_t)pictures * (sizeof(DetectionCounts) + 2 * sizeof(Detection) * capacity);
}

void search_objects(const Search *search);

// Whether `a` is looked at before `b` in suppression: by class, then by falling confidence.
PORTABLE bool detection_precedes(const Detection *a, const Detection *b) {
    if (a->class_id != b->class_id)
        return a->class_id < b->class_id;
    return a->confidence != b->confidence ? a->confidence > b->confidence : a->slot < b->slot;
}

// Suppresses within each class, moves what is kept to the front, and returns how many that is.
int suppress_overlaps(Detection *detections, int count, float threshold, NmsKind kind, float beta);
void sort_by_confidence(Detection *detections, int count);
