// Builds the nn_results that a caller reads.
#pragma once

#include "api/nn.h"
#include "classify/classifier.h"
#include "core/names.h"
#include "detect/detector.h"

nn_results *results_create(int picture_count);
// Each sets the objects of one picture. Classes named dont_show are left out.
void results_set_detections(nn_results *results, int index, const nn_picture *picture,
                            const Detections *found, const Names *names);
void results_set_classes(nn_results *results, int index, const ClassScore *scores, int count,
                         const Names *names);
