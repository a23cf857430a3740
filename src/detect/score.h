// Scoring detections against labels: average precision, by Darknet's rules and by COCO's.
#pragma once

#include <stdint.h>

#include "core/detection.h"
#include "data/truths.h"

enum { ALL_POINTS = 0, COCO_POINTS = 101, COCO_MAX_DETECTIONS = 100 };
// The confidence thresholds 0, 0.01 and so on to 1, at which curves are kept.
enum { THRESHOLD_POINTS = 101 };

typedef struct {
    int points;          // recalls that `ap50` samples, or ALL_POINTS for the area under the curve
    float iou_threshold; // for `ap50` and the counts
    float threshold;     // the confidence above which the counts and the outcomes are taken
    bool coco;           // `ap50` and the counts follow COCO's matching too; implies `crowds`
    bool crowds;         // ignored boxes are regions, which hold any number of objects
} ScoreOptions;

// At the options' threshold.
typedef struct {
    int objects, true_positives, false_positives;
    double iou_sum; // of the true positives
    double precision, recall, f1;
} Counts;

typedef struct {
    double ap50, ap75, ap; // the last two are COCO's; `ap` is the mean over IoU 0.50 to 0.95
    Counts counts;
} Score;

typedef struct {
    Score score;
    float curve[COCO_POINTS]; // the best precision at each recall or above
} ClassScore;

// A label, a detection above the threshold, or a pair of them. The class count stands for "none".
// Pairs of one class are exactly the true positives.
typedef struct {
    int labelled, found; // classes
    Box label, detection;
    float confidence;
    int picture;
    bool is_isolated; // a detection that overlaps no label of any class by much
} Outcome;

// Over the objects of all classes together.
typedef struct {
    float precision, recall, f1;
} Rates;

typedef struct {
    ScoreOptions options;
    int pictures;
    size_t detections;
    Score overall; // average precisions are means over the classes that have an object
    ClassScore *classes;
    int class_count, labelled_class_count;
    Outcome *outcomes; // by picture
    size_t outcome_count;
    Rates by_threshold[THRESHOLD_POINTS];
    double best_f1, best_thresh; // the middle of the thresholds that give the best overall F1
} Scores;

// Matchings 0 to 9 are COCO's, at IoU 0.50 to 0.95. The last is the one that the options ask for.
enum { COCO_MATCHINGS = 10, MATCHING_75 = 5, CHOSEN_MATCHING = COCO_MATCHINGS };

// What became of one detection. Bit i of a mask is for matching number i.
typedef struct {
    float confidence, iou;
    int class_id, picture;
    uint16_t hits, ignored;
} ScoredDetection;

typedef struct {
    Scores scores;
    ScoredDetection *scored;
} Scorer;

Scorer scorer_create(int classes, const ScoreOptions *options);
// `detections` come by falling confidence. One that matches only an ignored box counts for nothing.
void scorer_add(Scorer *scorer, const Detection *detections, int count, Truths objects,
                Truths ignored);
// Ends the scorer.
Scores scorer_finish(Scorer *scorer);
void scores_free(Scores *scores);
