// Task-aligned assignment (Feng et al., TOOD, 2021): each labelled box takes the predictions inside
// it that are best in class and overlap together. Plain C and the GPU share these steps, and differ
// only in how they loop. Boxes are in pixels.
#pragma once

#include "graph/training.h"
#include "ops/ciou.h"
#include "ops/detect.h"

enum { MAX_TOP_K = 32, BACKGROUND = -1 };

// What a prediction learns from. The gradient takes all of it as constant.
typedef struct {
    int truth; // or BACKGROUND
    float alignment, overlap, aspect_weight;
    float target; // its class's soft label, which also weighs its box
} Match;

// The best of a truth's matches. Both grow by integer maximum, in any order.
typedef struct {
    unsigned long long rank; // see rank_of
    unsigned overlap_bits;
} BestMatch;

typedef struct {
    Head head;
    DetectViews views;
    View labels;
    float input_size[2];
    float least_extent; // a smaller truth takes its candidates from a box of this size
    int top_k, prediction_count, truth_limit;

    // By picture, then by prediction or truth. `claims` and `best` start as zeros.
    Corners *boxes;
    unsigned *claims; // the sum of claim_of over the truths that chose it
    Match *matches;
    BestMatch *best;
} Assigner;

PORTABLE size_t prediction_index(const Assigner *assigner, int picture, int number) {
    return (size_t)picture * assigner->prediction_count + number;
}

PORTABLE BestMatch *best_match(const Assigner *assigner, int picture, int truth) {
    return &assigner->best[(size_t)picture * assigner->truth_limit + truth];
}

PORTABLE int count_truths(const Assigner *assigner, int picture) {
    int count = 0;
    while (truths_in(&assigner->labels, picture)[count].class_id != NO_MORE_TRUTHS)
        count++;
    return count;
}

PORTABLE Corners corners_of(const Assigner *assigner, Box box, float least_extent) {
    const float centre[] = {box.x, box.y}, size[] = {box.width, box.height};
    Corners corners;
    for (int i = 0; i < 2; i++) {
        float half = fmaxf(size[i] * assigner->input_size[i], least_extent) / 2;
        corners.low[i] = centre[i] * assigner->input_size[i] - half;
        corners.high[i] = centre[i] * assigner->input_size[i] + half;
    }
    return corners;
}

PORTABLE Corners predicted_corners(const Assigner *assigner, const Prediction *at) {
    return corners_of(assigner, prediction_box(at), -INFINITY);
}

// The cells of one scale whose centres lie inside a truth.
typedef struct {
    int first[2], count[2];
} CellRange;

PORTABLE CellRange cells_inside(const Assigner *assigner, const Truth *truth, int scale) {
    const View *grid = detect_view(&assigner->head, &assigner->views, PART_BOXES, scale);
    const int cells[] = {grid->width, grid->height};
    Corners box = corners_of(assigner, truth->box, assigner->least_extent);
    CellRange range;
    for (int i = 0; i < 2; i++) {
        float stride = assigner->input_size[i] / (float)cells[i];
        range.first[i] = max_int((int)floorf(box.low[i] / stride - 0.5F) + 1, 0);
        int end = min_int((int)ceilf(box.high[i] / stride - 0.5F), cells[i]);
        range.count[i] = max_int(end - range.first[i], 0);
    }
    return range;
}

PORTABLE Match match_with(const Assigner *assigner, int picture, int number, int truth_index) {
    const Truth *truth = truths_in(&assigner->labels, picture) + truth_index;
    Prediction at = prediction_at(&assigner->head, &assigner->views, picture, number);
    CiouTerms terms = ciou_terms(assigner->boxes[prediction_index(assigner, picture, number)],
                                 corners_of(assigner, truth->box, 0));
    float weight = ciou_aspect_weight(&terms), overlap = fmaxf(ciou_value(&terms, weight), 0);
    float score = logistic(slot_value(prediction_part(&at, PART_SCORES), truth->class_id));
    if (head_has(&assigner->head, PART_OBJECTNESS))
        score *= logistic(slot_value(prediction_part(&at, PART_OBJECTNESS), 0));
    float cube = overlap * overlap * overlap;
    Match match = {truth_index, sqrtf(score) * cube * cube, overlap, weight, 0};
    return match;
}

PORTABLE unsigned bits_of(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// Orders predictions by alignment, and equal ones by number. It is 0 for one that is of no use.
PORTABLE unsigned long long rank_of(float alignment, int number) {
    return alignment > 0 ? (unsigned long long)bits_of(alignment) << 32 | ~(unsigned)number : 0;
}

PORTABLE int ranked_prediction(unsigned long long rank) {
    return (int)~(unsigned)rank;
}

// Keeps in `ranks`, which start as zeros, the best top_k of every `step`th candidate from `first`.
PORTABLE void rank_candidates(const Assigner *assigner, int picture, int truth, int first, int step,
                              unsigned long long *ranks) {
    const Head *head = &assigner->head;
    for (int scale = 0, before = 0; scale < head->scale_count; scale++) {
        const View *grid = detect_view(head, &assigner->views, PART_BOXES, scale);
        CellRange range =
            cells_inside(assigner, truths_in(&assigner->labels, picture) + truth, scale);
        int row_length = range.count[0] * head->anchor_count;
        for (int i = first; i < row_length * range.count[1]; i += step) {
            int row_start = (range.first[1] + i / row_length) * grid->width + range.first[0];
            int number = before + row_start * head->anchor_count + i % row_length;
            unsigned long long rank =
                rank_of(match_with(assigner, picture, number, truth).alignment, number);
            for (int j = assigner->top_k - 1; j >= 0 && ranks[j] < rank; j--) {
                if (j + 1 < assigner->top_k)
                    ranks[j + 1] = ranks[j];
                ranks[j] = rank;
            }
        }
        before += head_slot_count(head, grid);
    }
}

// A sum of these tells whether it has one term, and then which.
#define ONE_CLAIM (1U << 16)
PORTABLE unsigned claim_of(int truth) {
    return ONE_CLAIM + (unsigned)truth;
}

// A prediction that several truths chose goes to whichever truth around it overlaps it most.
PORTABLE Match resolve_claims(const Assigner *assigner, int picture, int number) {
    unsigned claims = assigner->claims[prediction_index(assigner, picture, number)];
    Match best = {BACKGROUND, 0, 0, 0, 0};
    if (claims < 2 * ONE_CLAIM)
        return claims ? match_with(assigner, picture, number, (int)(claims - ONE_CLAIM)) : best;
    Prediction at = prediction_at(&assigner->head, &assigner->views, picture, number);
    const Truth *truths = truths_in(&assigner->labels, picture);
    for (int i = 0; truths[i].class_id != NO_MORE_TRUTHS; i++) {
        CellRange range = cells_inside(assigner, &truths[i], at.scale);
        if (at.x < range.first[0] || at.x >= range.first[0] + range.count[0] ||
            at.y < range.first[1] || at.y >= range.first[1] + range.count[1])
            continue;
        Match match = match_with(assigner, picture, number, i);
        if (match.overlap > best.overlap)
            best = match;
    }
    return best;
}

// A truth's best-aligned prediction gets the best overlap as its label, and the others less in
// proportion. A head without NMS keeps only that one. Returns the label.
PORTABLE float set_target(const Assigner *assigner, int picture, int number) {
    Match *match = &assigner->matches[prediction_index(assigner, picture, number)];
    if (match->truth == BACKGROUND)
        return 0;
    const BestMatch *best = best_match(assigner, picture, match->truth);
    float best_overlap = float_from_bits(best->overlap_bits);
    if (assigner->head.end_to_end) {
        best_overlap = match->overlap;
        if (ranked_prediction(best->rank) != number) {
            match->truth = BACKGROUND;
            return 0;
        }
    }
    float best_alignment = float_from_bits((uint32_t)(best->rank >> 32));
    return match->target = match->alignment * best_overlap / (best_alignment + 1e-9F);
}
