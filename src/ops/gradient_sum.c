// The ops that add up the gradients of a tensor with several readers.
#include "ops/layers.h"

static void run_zero(const Step *step) {
    view_clear(&step->outputs[0]);
}

static void run_gradient_sum(const Step *step) {
    const View *output = &step->outputs[0];
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                view_pixel(&step->inputs[0], pixel)[c] + view_pixel(&step->inputs[1], pixel)[c];
}

const Op zero_op = {.name = "zero", .run = run_zero};
const Op gradient_sum_op = {.name = "gradient sum", .run = run_gradient_sum};
