// What nn eval shares with Darknet's command line.
#pragma once

#include "cli/model.h"
#include "detect/evaluate.h"

bool evaluate_with_progress(const Model *model, const Dataset *dataset, EvaluationOptions options,
                            Evaluation *evaluation, Error *error);
// Fails if a picture did, or if there was nothing to score.
bool check_evaluation(const Evaluation *evaluation, const Dataset *dataset, Error *error);
