// Boxes, and their IoU and DIoU.
#pragma once

#include <math.h>

#include "base/numbers.h"

// Centre and size.
typedef struct {
    float x, y, width, height;
} Box;

// A labelled object, in fractions of its picture or of the network's input.
typedef struct {
    Box box;
    int class_id;
} Truth;

typedef enum { NMS_IOU, NMS_GREEDY, NMS_DIOU } NmsKind;

// Negative if the two intervals do not overlap.
PORTABLE float span_overlap(float centre_a, float size_a, float centre_b, float size_b) {
    return fminf(centre_a + size_a / 2, centre_b + size_b / 2) -
           fmaxf(centre_a - size_a / 2, centre_b - size_b / 2);
}

PORTABLE float span_enclosure(float centre_a, float size_a, float centre_b, float size_b) {
    return fmaxf(centre_a + size_a / 2, centre_b + size_b / 2) -
           fminf(centre_a - size_a / 2, centre_b - size_b / 2);
}

PORTABLE float box_intersection(Box a, Box b) {
    float width = span_overlap(a.x, a.width, b.x, b.width);
    float height = span_overlap(a.y, a.height, b.y, b.height);
    return width > 0 && height > 0 ? width * height : 0;
}

PORTABLE float box_iou(Box a, Box b) {
    float shared = box_intersection(a, b);
    return shared > 0 ? shared / (a.width * a.height + b.width * b.height - shared) : 0;
}

// The part that lies within 0 to 1.
PORTABLE Box box_clipped(Box box) {
    float left = fminf(fmaxf(box.x - box.width / 2, 0), 1);
    float top = fminf(fmaxf(box.y - box.height / 2, 0), 1);
    float width = fmaxf(span_overlap(box.x, box.width, 0.5F, 1), 0);
    float height = fmaxf(span_overlap(box.y, box.height, 0.5F, 1), 0);
    Box clipped = {left + width / 2, top + height / 2, width, height};
    return clipped;
}

// Darknet's greedynms is really DIoU, with a fixed exponent.
PORTABLE float box_overlap(Box a, Box b, NmsKind kind, float beta) {
    float iou = box_iou(a, b);
    if (kind == NMS_IOU || iou == 0)
        return iou;
    float width = span_enclosure(a.x, a.width, b.x, b.width);
    float height = span_enclosure(a.y, a.height, b.y, b.height);
    float distance = (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
    return iou -
           powf(distance / (width * width + height * height), kind == NMS_GREEDY ? 0.6F : beta);
}
