#include "detect/score.h"

#include <string.h>

#include "base/alloc.h"

// Matchings 0 to 9 are COCO's, at IoU 0.50 to 0.95. The last is the one that the options ask for.
enum { COCO_MATCHINGS = 10, MATCHING_75 = 5, CHOSEN_MATCHING = COCO_MATCHINGS };

typedef struct {
    const ScoreOptions *options;
    const Detection *detections;
    ScoredDetection *scored;
    int count;
    Truths objects, ignored;
    bool *taken; // by object
} Picture;

typedef struct {
    int object; // or -1
    float iou;
} Match;

Scorer scorer_create(int classes, const ScoreOptions *options) {
    return (Scorer){.scores = {.options = *options,
                               .classes = NEW_ARRAY(ClassScore, classes),
                               .class_count = classes}};
}

typedef enum { ANY_OBJECT = 0, SAME_CLASS = 1, NOT_TAKEN = 2 } Eligible;

static Match best_match(const Picture *picture, const Detection *detection, Eligible eligible) {
    Match best = {-1, 0};
    for (int i = 0; i < picture->objects.count; i++) {
        const Truth *object = &picture->objects.items[i];
        if (((eligible & SAME_CLASS) && object->class_id != detection->class_id) ||
            ((eligible & NOT_TAKEN) && picture->taken[i]))
            continue;
        float iou = box_iou(detection->box, object->box);
        if (iou > best.iou)
            best = (Match){i, iou};
    }
    return best;
}

// A crowd region is met by the share of the detection that lies inside it.
static bool meets_ignored(const Picture *picture, const Detection *detection, float threshold) {
    Box box = detection->box;
    for (int i = 0; i < picture->ignored.count; i++) {
        const Truth *region = &picture->ignored.items[i];
        if (region->class_id != detection->class_id)
            continue;
        float overlap = picture->options->coco
                            ? box_intersection(box, region->box) / (box.width * box.height)
                            : box_iou(box, region->box);
        if (overlap >= threshold)
            return true;
    }
    return false;
}

// In Darknet a detection has one choice of object. In COCO it takes the best that is still free.
static void match(Picture *picture, int matching, float threshold, bool as_coco, int classes) {
    memset(picture->taken, 0, (size_t)picture->objects.count);
    int *seen = NEW_ARRAY(int, classes);
    for (int i = 0; i < picture->count; i++) {
        const Detection *detection = &picture->detections[i];
        ScoredDetection *scored = &picture->scored[i];
        if (as_coco && seen[detection->class_id]++ >= COCO_MAX_DETECTIONS) {
            scored->ignored |= 1U << matching;
            continue;
        }
        Match best = best_match(picture, detection, SAME_CLASS | (as_coco ? NOT_TAKEN : 0));
        if (best.object < 0 || (as_coco ? best.iou < threshold : best.iou <= threshold)) {
            scored->ignored |= (unsigned)meets_ignored(picture, detection, threshold) << matching;
        } else if (!picture->taken[best.object]) {
            picture->taken[best.object] = true;
            scored->hits |= 1U << matching;
            scored->iou = best.iou;
        }
    }
    free(seen);
}

static void add_confusion(Scores *scores, int labelled, int found) {
    APPEND(scores->confusions, scores->confusion_count, (Confusion){labelled, found});
}

static void find_confusions(Scores *scores, Picture *picture) {
    const ScoreOptions *options = picture->options;
    int none = scores->class_count;
    memset(picture->taken, 0, (size_t)picture->objects.count);
    for (int i = 0; i < picture->count; i++) {
        const Detection *detection = &picture->detections[i];
        if (detection->confidence <= options->threshold)
            break;
        Match best = best_match(picture, detection, NOT_TAKEN);
        if (best.iou > options->iou_threshold) {
            picture->taken[best.object] = true;
            add_confusion(scores, picture->objects.items[best.object].class_id,
                          detection->class_id);
        } else if (!meets_ignored(picture, detection, options->iou_threshold)) {
            add_confusion(scores, none, detection->class_id);
        }
    }
    for (int i = 0; i < picture->objects.count; i++)
        if (!picture->taken[i])
            add_confusion(scores, picture->objects.items[i].class_id, none);
}

void scorer_add(Scorer *scorer, const Detection *detections, int count, Truths objects,
                Truths ignored) {
    Scores *scores = &scorer->scores;
    const ScoreOptions *options = &scores->options;
    Picture picture = {options, detections, NEW_ARRAY(ScoredDetection, count), count,
                       objects, ignored,    NEW_ARRAY(bool, objects.count)};
    for (int i = 0; i < count; i++)
        picture.scored[i] = (ScoredDetection){.confidence = detections[i].confidence,
                                              .class_id = detections[i].class_id,
                                              .picture = scores->pictures};
    for (int i = 0; i < COCO_MATCHINGS; i++)
        match(&picture, i, 0.5F + 0.05F * (float)i, true, scores->class_count);
    match(&picture, CHOSEN_MATCHING, options->iou_threshold, options->coco, scores->class_count);
    find_confusions(scores, &picture);

    for (int i = 0; i < count; i++)
        APPEND(scorer->scored, scores->detections, picture.scored[i]);
    for (int i = 0; i < objects.count; i++)
        scores->classes[objects.items[i].class_id].score.counts.objects++;
    scores->pictures++;
    free(picture.scored);
    free(picture.taken);
}

static int compare_scored(const void *first, const void *second) {
    const ScoredDetection *a = first, *b = second;
    if (a->class_id != b->class_id)
        return a->class_id - b->class_id;
    if (a->confidence != b->confidence)
        return a->confidence > b->confidence ? -1 : 1;
    return a->picture != b->picture ? a->picture - b->picture : b->hits - a->hits;
}

// envelope[k] becomes the best precision with which k or more of the objects are found.
static void find_envelope(const ScoredDetection *scored, size_t count, int matching,
                          double *envelope, int objects) {
    memset(envelope, 0, sizeof *envelope * ((size_t)objects + 1));
    int hits = 0;
    double counted = 0;
    for (size_t i = 0; i < count; i++) {
        counted += !(scored[i].ignored >> matching & 1);
        if (scored[i].hits >> matching & 1) {
            hits++;
            envelope[hits] = hits / counted;
        }
    }
    for (int k = hits; k > 0; k--)
        envelope[k - 1] = fmax(envelope[k - 1], envelope[k]);
}

static double precision_at(const double *envelope, int objects, int point, int points) {
    return envelope[((int64_t)point * objects + points - 2) / (points - 1)];
}

static double average_precision(const double *envelope, int objects, int points) {
    double sum = 0;
    for (int k = 1; points == ALL_POINTS && k <= objects; k++)
        sum += envelope[k] / objects;
    for (int point = 0; point < points; point++)
        sum += precision_at(envelope, objects, point, points) / points;
    return sum;
}

static double share(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void derive_rates(Counts *counts) {
    counts->precision =
        share(counts->true_positives, counts->true_positives + counts->false_positives);
    counts->recall = share(counts->true_positives, counts->objects);
    counts->f1 = share(2 * counts->precision * counts->recall, counts->precision + counts->recall);
}

static void count_hits(Counts *counts, const ScoredDetection *scored, size_t count,
                       float threshold) {
    for (size_t i = 0; i < count && scored[i].confidence > threshold; i++) {
        bool hit = scored[i].hits >> CHOSEN_MATCHING & 1;
        counts->true_positives += hit;
        counts->false_positives += !hit && !(scored[i].ignored >> CHOSEN_MATCHING & 1);
        counts->iou_sum += hit ? scored[i].iou : 0;
    }
    derive_rates(counts);
}

static void score_class(ClassScore *result, const ScoredDetection *scored, size_t count,
                        const ScoreOptions *options) {
    Score *score = &result->score;
    int objects = score->counts.objects;
    double *envelope = NEW_ARRAY(double, objects + 1);
    for (int matching = 0; matching < COCO_MATCHINGS; matching++) {
        find_envelope(scored, count, matching, envelope, objects);
        double precision = average_precision(envelope, objects, COCO_POINTS);
        score->ap += precision / COCO_MATCHINGS;
        if (matching == MATCHING_75)
            score->ap75 = precision;
    }
    find_envelope(scored, count, CHOSEN_MATCHING, envelope, objects);
    score->ap50 = average_precision(envelope, objects, options->points);
    for (int point = 0; point < COCO_POINTS; point++)
        result->curve[point] = (float)precision_at(envelope, objects, point, COCO_POINTS);
    count_hits(&score->counts, scored, count, options->threshold);
    free(envelope);
}

static void sum_classes(Scores *scores) {
    Score *overall = &scores->overall;
    for (int i = 0; i < scores->class_count; i++)
        scores->labelled_class_count += scores->classes[i].score.counts.objects > 0;
    for (int i = 0; i < scores->class_count; i++) {
        const Score *score = &scores->classes[i].score;
        overall->ap50 += share(score->ap50, scores->labelled_class_count);
        overall->ap75 += share(score->ap75, scores->labelled_class_count);
        overall->ap += share(score->ap, scores->labelled_class_count);
        overall->counts.objects += score->counts.objects;
        overall->counts.true_positives += score->counts.true_positives;
        overall->counts.false_positives += score->counts.false_positives;
        overall->counts.iou_sum += score->counts.iou_sum;
    }
    derive_rates(&overall->counts);
}

Scores scorer_finish(Scorer *scorer) {
    Scores scores = scorer->scores;
    ScoredDetection *scored = scorer->scored;
    if (scores.detections > 0)
        qsort(scored, scores.detections, sizeof *scored, compare_scored);
    for (size_t first = 0, end = 0; first < scores.detections; first = end) {
        int class_id = scored[first].class_id;
        while (end < scores.detections && scored[end].class_id == class_id)
            end++;
        score_class(&scores.classes[class_id], scored + first, end - first, &scores.options);
    }
    sum_classes(&scores);
    free(scored);
    *scorer = (Scorer){0};
    return scores;
}

void scores_free(Scores *scores) {
    free(scores->classes);
    free(scores->confusions);
    *scores = (Scores){0};
}
