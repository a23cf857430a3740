#include "detect/score.h"

#include <string.h>

#include "base/alloc.h"

// The thresholds among which the best is sought lie 1 / FINE_STEPS apart.
enum { FINE_STEPS = 10000 };

Scorer scorer_create(int classes, const ScoreOptions *options) {
    return (Scorer){.scores = {.options = *options,
                               .classes = NEW_ARRAY(ClassScore, classes),
                               .class_count = classes}};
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

static float threshold_at(int step) {
    return (float)((double)step / FINE_STEPS);
}

// Each detection is counted at the highest step whose threshold it is above.
static void count_by_step(const Scores *scores, const ScoredDetection *scored, Counts *steps) {
    for (size_t i = 0; i < scores->detections; i++) {
        float confidence = scored[i].confidence;
        int step = confidence > 0 ? (int)(fminf(confidence, 1) * FINE_STEPS) + 1 : -1;
        while (step > FINE_STEPS || (step >= 0 && confidence <= threshold_at(step)))
            step--;
        bool hit = scored[i].hits >> CHOSEN_MATCHING & 1;
        if (step >= 0 && !(scored[i].ignored >> CHOSEN_MATCHING & 1))
            *(hit ? &steps[step].true_positives : &steps[step].false_positives) += 1;
    }
}

static void sweep_thresholds(Scores *scores, const ScoredDetection *scored) {
    Counts *steps = NEW_ARRAY(Counts, FINE_STEPS + 1);
    count_by_step(scores, scored, steps);
    Counts above = {.objects = scores->overall.counts.objects};
    int highest = 0, lowest = 0; // of the first run of steps with the best F1
    for (int step = FINE_STEPS; step >= 0; step--) {
        above.true_positives += steps[step].true_positives;
        above.false_positives += steps[step].false_positives;
        derive_rates(&above);
        if (above.f1 > scores->best_f1) {
            scores->best_f1 = above.f1;
            highest = lowest = step;
        } else if (above.f1 == scores->best_f1 && lowest == step + 1) {
            lowest = step;
        }
        enum { STRIDE = FINE_STEPS / (THRESHOLD_POINTS - 1) };
        if (step % STRIDE == 0)
            scores->by_threshold[step / STRIDE] =
                (Rates){(float)above.precision, (float)above.recall, (float)above.f1};
    }
    int middle = (highest + lowest) / 2;
    scores->best_thresh =
        scores->best_f1 > 0 ? (double)middle / FINE_STEPS : scores->options.threshold;
    free(steps);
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
    sweep_thresholds(&scores, scored);
    free(scored);
    *scorer = (Scorer){0};
    return scores;
}

void scores_free(Scores *scores) {
    free(scores->classes);
    free(scores->outcomes);
    *scores = (Scores){0};
}
