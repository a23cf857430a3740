// Plans the augmentation of training pictures. Each plan is a pure function of its generator.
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
    const int *first_sample; // the sample of the plan's first patch, or NULL to draw it
    bool mosaic_is_closed;
} Planner;

// Fills in all but the patches' sources. `truths` has box_limit places.
void plan_detection(const Planner *planner, Random random, PicturePlan *plan, Truth *truths);

// The same for augmentation=affine.
void plan_affine(const Planner *planner, Random random, PicturePlan *plan, Truth *truths);

// The same for a classifier, which has a target for each class.
void plan_classification(const Planner *planner, Random random, PicturePlan *plan, float *targets,
                         int classes);

// A patch of a random sample with random colours, over the whole input. Its map is left to set.
Patch draw_patch(const Planner *planner, Random *random, bool is_first);
// Adds a box to a plan that has been offered `*offered` so far. The boxes stay shuffled, and past
// box_limit they are a uniform sample.
void offer_truth(const Planner *planner, Random *random, PicturePlan *plan, Truth *truths,
                 int *offered, Truth truth);
// Between 1 and `most`, and as often the inverse of that.
float draw_factor(Random *random, float most);
