// nn eval, for a classifier.
#pragma once

#include "cli/model.h"
#include "formats/dataset.h"

// Prints the top-1 and top-5 accuracy.
bool score_classifier(const Arguments *arguments, const Model *model, const Dataset *dataset,
                      const Names *names, Error *error);
