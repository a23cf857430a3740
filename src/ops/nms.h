// Non-maximum suppression.
#pragma once

#include "core/detection.h"

typedef struct {
    float threshold; // 0 suppresses nothing
    NmsKind kind;
    float beta;
    bool is_agnostic; // boxes of different classes also suppress each other
} Nms;

// The order of NMS: by class unless it is agnostic, then by falling confidence. It has no ties.
PORTABLE bool detection_precedes(const Detection *a, const Detection *b, bool is_agnostic) {
    if (a->confidence != b->confidence && (is_agnostic || a->class_id == b->class_id))
        return a->confidence > b->confidence;
    return a->class_id != b->class_id ? a->class_id < b->class_id : a->slot < b->slot;
}

// Moves what is kept to the front, and returns how many that is.
int suppress_overlaps(Detection *detections, int count, const Nms *nms);
void sort_by_confidence(Detection *detections, int count);
