// The planners of the vector kernels. Each returns false, and changes nothing, for a step that it
// does not take.
#pragma once

#include "cpu/kernel.h"
#include "cpu/vector/vector.h"

#define plan_attention FOR_SET(plan_attention)
#define plan_convolution FOR_SET(plan_convolution)
#define plan_normalization FOR_SET(plan_normalization)
#define plan_rows FOR_SET(plan_rows)
#define fit_row FOR_SET(fit_row)

bool plan_attention(Kernel *kernel);
bool plan_convolution(Kernel *kernel);
bool plan_normalization(Kernel *kernel);
bool plan_rows(Kernel *kernel);

void fit_row(const void *context, int item, float *scratch);
