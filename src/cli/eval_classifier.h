// nn eval, for a classifier.
#pragma once

#include "classify/accuracy.h"
#include "cli/model.h"

bool accuracy_with_progress(const Arguments *arguments, const Model *model, const Dataset *dataset,
                            int top, Accuracy *accuracy, Error *error);
// Fails if a picture did.
bool check_accuracy(const Accuracy *accuracy, Error *error);

// Prints the top-1 and top-5 accuracy.
bool score_classifier(const Arguments *arguments, const Model *model, const Dataset *dataset,
                      const Names *names, Error *error);
