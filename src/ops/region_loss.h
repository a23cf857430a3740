// The loss of a [region] layer, as Darknet defines it, for one value at a time.
#pragma once

#include "graph/training.h"
#include "ops/region.h"

extern const Op region_loss_op; // its settings are the layer's

// Until this many pictures have been seen, every box is pulled towards its cell and anchor.
enum { REGION_PRIOR_PICTURES = 12800 };
#define REGION_PRIOR_SCALE 0.01F

PORTABLE Box anchor_box(const Head *head, Slot slot) {
    Box box = {((float)slot.x + 0.5F) / (float)slot.view->width,
               ((float)slot.y + 0.5F) / (float)slot.view->height, head->anchors[slot.anchor][0],
               head->anchors[slot.anchor][1]};
    return box;
}

// Of the slots of a cell, the first whose box is most like the truth in shape.
PORTABLE int region_best_anchor(const RegionSettings *region, Slot slot, Box truth) {
    const Head *head = &region->shared.head;
    int best = 0;
    float best_overlap = 0;
    slot.first -= (size_t)slot.anchor * head_slot_values(head);
    for (slot.anchor = 0; slot.anchor < head->anchor_count; slot.anchor++) {
        Box box = region->bias_match ? anchor_box(head, slot) : slot_box(head, slot);
        box.x = truth.x;
        box.y = truth.y;
        float overlap = box_iou(box, truth);
        best = overlap > best_overlap ? slot.anchor : best;
        best_overlap = fmaxf(overlap, best_overlap);
        slot.first += (size_t)head_slot_values(head);
    }
    return best;
}

// The last truth that takes this slot, or NULL.
PORTABLE const Truth *region_truth_of(const RegionSettings *region, Slot slot,
                                      const Truth *truths) {
    const Truth *found = NULL;
    int width = slot.view->width, height = slot.view->height;
    for (const Truth *truth = truths; truth->class_id != NO_MORE_TRUTHS; truth++)
        if (truth_cell(truth->box.x, width) == slot.x &&
            truth_cell(truth->box.y, height) == slot.y &&
            region_best_anchor(region, slot, truth->box) == slot.anchor)
            found = truth;
    return found;
}

// Pulls the logistic function of a value towards a target.
PORTABLE float logistic_pull(float value, float target) {
    float p = logistic(value);
    return (target - p) * p * (1 - p);
}

PORTABLE float region_box_delta(const Head *head, Slot slot, int index, Box target) {
    float value = slot_value(slot, index);
    if (index == 0)
        return logistic_pull(value, target.x * (float)slot.view->width - (float)slot.x);
    if (index == 1)
        return logistic_pull(value, target.y * (float)slot.view->height - (float)slot.y);
    float size = index == 2 ? target.width : target.height;
    return logf(size / head->anchors[slot.anchor][index - 2]) - value;
}

PORTABLE float region_object_delta(const RegionSettings *region, Slot slot, const Truth *own,
                                   const Truth *truths) {
    Box box = slot_box(&region->shared.head, slot);
    if (own)
        return region->object_scale *
               logistic_pull(slot_value(slot, 4), region->rescore ? box_iou(box, own->box) : 1);
    for (const Truth *truth = truths; truth->class_id != NO_MORE_TRUTHS; truth++)
        if (box_iou(box, truth->box) > region->thresh)
            return 0;
    return region->noobject_scale * logistic_pull(slot_value(slot, 4), 0);
}

PORTABLE float region_class_delta(const RegionSettings *region, Slot slot, int class_id,
                                  int true_class) {
    const Head *head = &region->shared.head;
    ScoreTerms terms = slot_score_terms(head, slot, 1);
    float delta = (class_id == true_class ? 1.F : 0.F) - slot_score(head, slot, terms, class_id);
    if (region->shared.focal_loss)
        delta *= focal_factor(slot_score(head, slot, terms, true_class));
    return region->class_scale * delta;
}

PORTABLE float region_delta(const RegionSettings *region, const View *inputs, Element at) {
    const Head *head = &region->shared.head;
    int index = at.channel % head_slot_values(head);
    Slot slot = {&inputs[LOSS_INPUT], element_offset(&inputs[LOSS_INPUT], at) - index,
                 at.channel / head_slot_values(head), at.x, at.y};
    const Truth *truths = truths_in(&inputs[LOSS_LABELS], at.picture);
    const Truth *own = region_truth_of(region, slot, truths);
    if (index == 4)
        return region_object_delta(region, slot, own, truths);
    if (index > 4)
        return own ? region_class_delta(region, slot, index - 5, own->class_id) : 0;
    if (own)
        return region->coord_scale * region_box_delta(head, slot, index, own->box);
    if (progress_in(&inputs[LOSS_PROGRESS])->seen >= REGION_PRIOR_PICTURES)
        return 0;
    return REGION_PRIOR_SCALE * region_box_delta(head, slot, index, anchor_box(head, slot));
}

PORTABLE LossTerm region_loss(const void *settings, const View *inputs, Element at) {
    float delta = region_delta((const RegionSettings *)settings, inputs, at);
    LossTerm term = {delta, delta * delta};
    return term;
}
