// From the heads' tensors to objects: decoding, the threshold, and non-maximum suppression.
#pragma once

#include "detect/head.h"
#include "image/fit.h"

// One class of one predicted box. A box can keep several classes.
typedef struct {
    Box box; // in fractions of the picture, not clipped
    float confidence;
    int class_id;
    int slot; // which box of the network it is, counting through all heads
} Detection;

typedef struct {
    int candidates; // before suppression; above the search's capacity, nothing else holds
    int kept;
    int not_finite; // a head held a NaN or an infinity
} Tally;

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

    int capacity;          // candidates for each picture
    void *scratch;         // of search_scratch_bytes
    Tally *tallies;        // [picture]
    Detection *detections; // [picture][capacity], in no order
} Search;

static inline size_t search_scratch_bytes(int pictures, int capacity) {
    return (size_t)pictures * (sizeof(Tally) + 2 * sizeof(Detection) * capacity);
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
