// The biases that a new head starts from, so that it begins by finding almost nothing.
#pragma once

#include "ops/network.h"

// For the heads whose weights are not among the first `loaded_layers`. A Darknet head over a
// backbone of random weights is left as Darknet starts it.
void set_head_priors(const Network *network, int loaded_layers);

// The logit of a class that a [detect] head has not learned yet, at the scale of that layer.
float class_prior(const Head *head, const Layer *scores);
