// Pictures of a detector's scores.
#pragma once

#include "core/names.h"
#include "detect/score.h"
#include "output/chart.h"

// With more classes than this, the confusion matrix shows those with the most objects.
enum { MAX_CONFUSED_CLASSES = 200 };

void print_precision_recall(FILE *svg, SvgKind kind, const Scores *scores, const Names *names);
void print_rates_by_threshold(FILE *svg, SvgKind kind, const Scores *scores);
void print_confusion(FILE *svg, SvgKind kind, const Scores *scores, const Names *names);

// Writes precision_recall.svg and confusion.svg.
bool score_charts_write(const Scores *scores, const Names *names, const char *folder, Error *error);
