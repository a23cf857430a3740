// Complete IoU (Zheng et al., 2020), and its gradient.
#pragma once

#include <math.h>

#include "base/numbers.h"

#define CIOU_EPSILON 1e-7F
#define ASPECT_FACTOR 0.40528473F // 4 / pi^2

// Each pair is x, then y.
typedef struct {
    float low[2], high[2];
} Corners;

typedef struct {
    float size[2], shared[2], enclosing[2], offset[2]; // `size` is the predicted box's
    float intersection, union_area, iou;
    float distance, diagonal; // squared: between the centres, and of the enclosing box
    float angle, aspect;      // the difference of the diagonals' angles, and its penalty
} CiouTerms;

PORTABLE CiouTerms ciou_terms(Corners box, Corners truth) {
    CiouTerms t;
    float truth_size[2];
    for (int i = 0; i < 2; i++) {
        t.size[i] = box.high[i] - box.low[i] + CIOU_EPSILON;
        truth_size[i] = truth.high[i] - truth.low[i] + CIOU_EPSILON;
        t.shared[i] = fmaxf(fminf(box.high[i], truth.high[i]) - fmaxf(box.low[i], truth.low[i]), 0);
        t.enclosing[i] = fmaxf(box.high[i], truth.high[i]) - fminf(box.low[i], truth.low[i]);
        t.offset[i] = (box.low[i] + box.high[i] - truth.low[i] - truth.high[i]) / 2;
    }
    t.intersection = t.shared[0] * t.shared[1];
    t.union_area = t.size[0] * t.size[1] + truth_size[0] * truth_size[1] - t.intersection;
    t.iou = t.intersection / (t.union_area + CIOU_EPSILON);
    t.distance = t.offset[0] * t.offset[0] + t.offset[1] * t.offset[1];
    t.diagonal = t.enclosing[0] * t.enclosing[0] + t.enclosing[1] * t.enclosing[1] + CIOU_EPSILON;
    t.angle = atanf(t.size[0] / t.size[1]) - atanf(truth_size[0] / truth_size[1]);
    t.aspect = ASPECT_FACTOR * t.angle * t.angle;
    return t;
}

// The paper's alpha, which the gradient takes as a constant.
PORTABLE float ciou_aspect_weight(const CiouTerms *t) {
    return t->aspect / (1 - t->iou + t->aspect + CIOU_EPSILON);
}

PORTABLE float ciou_value(const CiouTerms *t, float aspect_weight) {
    return t->iou - t->distance / t->diagonal - aspect_weight * t->aspect;
}

// By each side of `box`.
PORTABLE Corners ciou_gradient(const CiouTerms *t, float aspect_weight, Corners box,
                               Corners truth) {
    float by_intersection = (t->union_area + t->intersection) / (t->union_area * t->union_area);
    float by_area = -t->intersection / (t->union_area * t->union_area);
    float by_angle = -aspect_weight * 2 * ASPECT_FACTOR * t->angle /
                     (t->size[0] * t->size[0] + t->size[1] * t->size[1]);
    Corners gradient;
    for (int i = 0; i < 2; i++) {
        float by_size = (by_area + (i == 0 ? by_angle : -by_angle)) * t->size[1 - i];
        float by_shared = t->shared[i] > 0 ? by_intersection * t->shared[1 - i] : 0;
        float by_enclosing = 2 * t->enclosing[i] * t->distance / (t->diagonal * t->diagonal);
        float by_centre = -t->offset[i] / t->diagonal;
        gradient.low[i] =
            by_centre - by_size - (box.low[i] > truth.low[i] ? by_shared : by_enclosing);
        gradient.high[i] =
            by_centre + by_size + (box.high[i] < truth.high[i] ? by_shared : by_enclosing);
    }
    return gradient;
}
