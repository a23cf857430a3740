// Scoring detections against labels: average precision, by Darknet's rules and by COCO's.
#pragma once

#include "data/labels.h"
#include <stdint.h>

#include "core/detection.h"

enum { ALL_POINTS = 0, COCO_POINTS = 101, COCO_MAX_DETECTIONS = 100 };

typedef struct {
    int points;          // recalls that `ap50` samples, or ALL_POINTS for the area under the curve
    float iou_threshold; // for `ap50` and the counts
    float threshold;     // the confidence above which the counts and the confusion are taken
    // `ap50` and the counts follow COCO's matching too, and ignored boxes are crowd regions.
    bool coco;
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

// One pair of a label's class and a detection's. The class count stands for "none".
typedef struct {
    int labelled, found;
} Confusion;

typedef struct {
    ScoreOptions options;
    int pictures;
    size_t detections;
    Score overall; // average precisions are means over the classes that have an object
    ClassScore *classes;
    int class_count, labelled_class_count;
    Confusion *confusions;
    size_t confusion_count;
} Scores;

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
