// Pictures of a detector's scores.
#pragma once

#include "core/names.h"
#include "detect/score.h"

// With more classes than this, the confusion matrix shows those with the most objects.
enum { MAX_CONFUSED_CLASSES = 200 };

// Writes precision_recall.svg and confusion.svg.
bool score_charts_write(const Scores *scores, const Names *names, const char *folder, Error *error);
