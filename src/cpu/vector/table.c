#include "cpu/vector/kernels.h"

static bool plan(Kernel *kernel) {
    return plan_depthwise(kernel) || plan_winograd(kernel) || plan_direct(kernel) ||
           plan_rows(kernel);
}

const VectorSet FOR_SET(vectors) = {plan, fit_row};
