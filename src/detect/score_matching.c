// Matches one picture's detections with its labels.
#include "detect/score.h"

#include <string.h>

#include "base/alloc.h"

#define LEAST_COCO_IOU 0.5F
#define ISOLATED_IOU 0.2F

typedef struct {
    int object; // or -1
    float iou;
} Match;

// What all matchings need to know of a detection, worked out once.
typedef struct {
    size_t first, end; // of its candidates
    float ignored_overlap;
    int rank;   // among the detections of its class
    int object; // that the chosen matching gave it, or -1
} Prepared;

// An object's place among those of its picture, from left to right.
typedef struct {
    float x;
    int object;
} Column;

typedef struct {
    const ScoreOptions *options;
    const Detection *detections;
    int count;
    Truths objects, ignored;
    ScoredDetection *scored;
    Prepared *prepared;
    Match *candidates; // the objects of a detection's class that overlap it enough to match
    Column *columns;
    bool *taken; // by object
} Matcher;

// Most pairs lie apart, which this sees sooner than box_iou does.
static float quick_iou(Box a, Box b) {
    bool is_apart =
        2 * fabsf(a.x - b.x) > a.width + b.width || 2 * fabsf(a.y - b.y) > a.height + b.height;
    return is_apart ? 0 : box_iou(a, b);
}

static int compare_columns(const void *first, const void *second) {
    const Column *a = first, *b = second;
    return (a->x > b->x) - (a->x < b->x);
}

static const Column *first_column_from(const Matcher *matcher, float x) {
    int low = 0, high = matcher->objects.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (matcher->columns[middle].x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return matcher->columns + low;
}

// The objects that may have that IoU with the box: none is wider than it by more than 1 / IoU.
static const Column *columns_near(const Matcher *matcher, Box box, float iou, const Column **end) {
    float reach = iou > 0 ? box.width * (1 + 1 / iou) / 2 : INFINITY;
    *end = first_column_from(matcher, box.x + reach);
    return first_column_from(matcher, box.x - reach);
}

// Of two equal overlaps, the earlier label wins.
static bool is_better(Match candidate, Match best) {
    return candidate.iou > best.iou ||
           (candidate.iou == best.iou && candidate.object < best.object);
}

// A region is met by the share of the detection that lies inside it.
static float ignored_overlap(const Matcher *matcher, const Detection *detection) {
    Box box = detection->box;
    float most = 0;
    for (int i = 0; i < matcher->ignored.count; i++) {
        const Truth *region = &matcher->ignored.items[i];
        if (region->class_id == detection->class_id || region->class_id == ANY_CLASS)
            most = fmaxf(most, matcher->options->coco || matcher->options->crowds
                                   ? box_intersection(box, region->box) / (box.width * box.height)
                                   : box_iou(box, region->box));
    }
    return most;
}

static void prepare(Matcher *matcher, int classes) {
    float least = fminf(matcher->options->iou_threshold, LEAST_COCO_IOU);
    int *seen = NEW_ARRAY(int, classes);
    size_t count = 0;
    for (int i = 0; i < matcher->objects.count; i++)
        matcher->columns[i] = (Column){matcher->objects.items[i].box.x, i};
    qsort(matcher->columns, (size_t)matcher->objects.count, sizeof(Column), compare_columns);
    for (int i = 0; i < matcher->count; i++) {
        const Detection *detection = &matcher->detections[i];
        size_t first = count;
        for (const Column *end, *at = columns_near(matcher, detection->box, least, &end); at < end;
             at++) {
            const Truth *object = &matcher->objects.items[at->object];
            float iou = object->class_id == detection->class_id
                            ? quick_iou(detection->box, object->box)
                            : 0;
            if (iou > 0 && iou >= least)
                APPEND(matcher->candidates, count, (Match){at->object, iou});
        }
        matcher->prepared[i] = (Prepared){first, count, ignored_overlap(matcher, detection),
                                          seen[detection->class_id]++, -1};
    }
    free(seen);
}

// In Darknet a detection has one choice of object. In COCO it takes the best that is still free.
static void match(Matcher *matcher, int matching, float threshold, bool as_coco) {
    memset(matcher->taken, 0, (size_t)matcher->objects.count);
    for (int i = 0; i < matcher->count; i++) {
        Prepared *prepared = &matcher->prepared[i];
        ScoredDetection *scored = &matcher->scored[i];
        if (as_coco && prepared->rank >= COCO_MAX_DETECTIONS) {
            scored->ignored |= 1U << matching;
            continue;
        }
        Match best = {-1, 0};
        for (size_t j = prepared->first; j < prepared->end; j++) {
            Match candidate = matcher->candidates[j];
            if (is_better(candidate, best) && !(as_coco && matcher->taken[candidate.object]))
                best = candidate;
        }
        if (best.object < 0 || (as_coco ? best.iou < threshold : best.iou <= threshold)) {
            bool is_ignored =
                prepared->ignored_overlap > 0 && prepared->ignored_overlap >= threshold;
            scored->ignored |= (unsigned)is_ignored << matching;
        } else if (!matcher->taken[best.object]) {
            matcher->taken[best.object] = true;
            scored->hits |= 1U << matching;
            scored->iou = best.iou;
            prepared->object = matching == CHOSEN_MATCHING ? best.object : -1;
        }
    }
}

// A false find is paired with a missed object of another class, if it lies on one.
static int confused_object(const Matcher *matcher, const Detection *detection, bool *is_isolated) {
    Match best = {-1, matcher->options->iou_threshold};
    *is_isolated = true;
    float least = fminf(best.iou, ISOLATED_IOU);
    for (const Column *end, *at = columns_near(matcher, detection->box, least, &end); at < end;
         at++) {
        int i = at->object;
        const Truth *object = &matcher->objects.items[i];
        float iou = quick_iou(detection->box, object->box);
        *is_isolated &= iou < ISOLATED_IOU;
        if (is_better((Match){i, iou}, best) && !matcher->taken[i] &&
            object->class_id != detection->class_id)
            best = (Match){i, iou};
    }
    return best.object;
}

static void add_outcomes(Scores *scores, Matcher *matcher) {
    int none = scores->class_count, confident = 0;
    while (confident < matcher->count &&
           matcher->detections[confident].confidence > matcher->options->threshold)
        confident++;
    memset(matcher->taken, 0, (size_t)matcher->objects.count);
    for (int i = 0; i < confident; i++)
        if (matcher->prepared[i].object >= 0)
            matcher->taken[matcher->prepared[i].object] = true;
    for (int i = 0; i < confident; i++) {
        const Detection *detection = &matcher->detections[i];
        if (matcher->scored[i].ignored >> CHOSEN_MATCHING & 1)
            continue;
        Outcome outcome = {none, detection->class_id, .detection = detection->box,
                           .confidence = detection->confidence, .picture = scores->pictures};
        int object = matcher->prepared[i].object;
        object = object >= 0 ? object : confused_object(matcher, detection, &outcome.is_isolated);
        if (object >= 0) {
            matcher->taken[object] = true;
            outcome.labelled = matcher->objects.items[object].class_id;
            outcome.label = matcher->objects.items[object].box;
        }
        APPEND(scores->outcomes, scores->outcome_count, outcome);
    }
    for (int i = 0; i < matcher->objects.count; i++)
        if (!matcher->taken[i])
            APPEND(scores->outcomes, scores->outcome_count,
                   (Outcome){matcher->objects.items[i].class_id, none,
                             matcher->objects.items[i].box, .picture = scores->pictures});
}

void scorer_add(Scorer *scorer, const Detection *detections, int count, Truths objects,
                Truths ignored) {
    Scores *scores = &scorer->scores;
    const ScoreOptions *options = &scores->options;
    for (int i = 0; i < count; i++)
        APPEND(scorer->scored, scores->detections,
               (ScoredDetection){.confidence = detections[i].confidence,
                                 .class_id = detections[i].class_id,
                                 .picture = scores->pictures});
    Matcher matcher = {options,
                       detections,
                       count,
                       objects,
                       ignored,
                       .scored = count ? scorer->scored + scores->detections - count : NULL,
                       .prepared = NEW_ARRAY(Prepared, count),
                       .columns = NEW_ARRAY(Column, objects.count),
                       .taken = NEW_ARRAY(bool, objects.count)};
    prepare(&matcher, scores->class_count);
    for (int i = 0; i < COCO_MATCHINGS; i++)
        match(&matcher, i, LEAST_COCO_IOU + 0.05F * (float)i, true);
    match(&matcher, CHOSEN_MATCHING, options->iou_threshold, options->coco);
    add_outcomes(scores, &matcher);
    for (int i = 0; i < objects.count; i++)
        scores->classes[objects.items[i].class_id].score.counts.objects++;
    scores->pictures++;
    free(matcher.prepared);
    free(matcher.candidates);
    free(matcher.columns);
    free(matcher.taken);
}
