#include "ops/update.h"

enum { PARALLEL_VALUES = 1 << 14 };

static void run_update(const Step *step) {
    const Update *update = step->settings;
    const Progress *progress = progress_in(&step->inputs[0]);
    Debiasing debiasing = debiasing_at(&update->rule, progress->iteration);
    for (int i = 0; i < update->count; i++) {
        UpdatedParameter parameter = updated_parameter(step, i);
#pragma omp parallel for if (parameter.size > PARALLEL_VALUES)
        for (size_t j = 0; j < parameter.size; j++)
            update_value(&update->rule, progress, debiasing, &parameter, j);
    }
}

const Op update_op = {.name = "update", .run = run_update};
