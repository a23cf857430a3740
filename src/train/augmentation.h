// Drawing the plans of training pictures, as Darknet's augmentation does. Each is a pure function
// of its generator.
#pragma once

#include "data/dataset.h"
#include "image/augment.h"
#include "ops/yolo.h"

typedef struct {
    const NetSettings *settings;
    const YoloSettings *head; // the last, whose jitter and resize count; NULL for a classifier
    const Dataset *dataset;
    Shape input;
    int box_limit;
} Planner;

// Fills in all but the patches' sources. `truths` has box_limit places.
void plan_detection(const Planner *planner, Random random, PicturePlan *plan, Truth *truths);

// The same for a classifier, which has a target for each class.
void plan_classification(const Planner *planner, Random random, PicturePlan *plan, float *targets,
                         int classes);

// A patch of a random sample with random colours, over the whole input. Its map is left to set.
Patch draw_patch(const Planner *planner, Random *random);
// Between 1 and `most`, and as often the inverse of that.
float draw_factor(Random *random, float most);
