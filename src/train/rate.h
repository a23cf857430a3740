// The learning rate of each iteration.
#pragma once

#include "ops/network.h"

// Fails if the policy lacks a key that it needs.
bool rate_policy_check(const Network *network, Error *error);
// Iterations count from 1. Only policy=random draws from `random`.
float learning_rate_at(const NetSettings *net, int iteration, Random random);
