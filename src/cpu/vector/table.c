#include "cpu/vector/kernels.h"

static bool plan(Kernel *kernel) {
    return plan_convolution(kernel) || plan_normalization(kernel) || plan_rows(kernel) ||
           plan_attention(kernel);
}

const VectorSet FOR_SET(vectors) = {plan, fit_row};
