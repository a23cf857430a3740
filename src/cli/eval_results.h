// What nn eval prints for a detector.
#pragma once

#include <stdio.h>

#include "core/names.h"
#include "detect/evaluate.h"

typedef struct {
    const Evaluation *evaluation;
    const EvaluationOptions *options;
    const Names *names;
    const char *points, *split;
} EvalResults;

void print_scores_text(FILE *stream, const EvalResults *results);
void print_scores_json(FILE *stream, const EvalResults *results);
