#include "ops/loss_scale.h"

static void run_scale_delta(const Step *step) {
    const View *delta = &step->inputs[1], *scaled = &step->outputs[0];
    float factor = scale_factor(step->inputs[0].data);
    for (size_t pixel = 0; pixel < view_pixel_count(delta); pixel++)
        for (int c = 0; c < delta->channels; c++)
            view_pixel(scaled, pixel)[c] = factor * view_pixel(delta, pixel)[c];
}

static void run_unscale_gradients(const Step *step) {
    for (int i = 0; i < step->node->input_count - UNSCALE_FIRST_INPUT; i++) {
        const View *gradient = &step->inputs[UNSCALE_FIRST_INPUT + i];
        const float *scaled = gradient->data;
        float *values = step->outputs[UNSCALE_FIRST_OUTPUT + i].data;
        for (size_t j = 0; j < view_pixel_count(gradient) * gradient->channels; j++)
            values[j] = unscaled_gradient(scaled[j], step->inputs[0].data, step->outputs[0].data);
    }
}

static void run_adjust_loss_scale(const Step *step) {
    adjust_loss_scale(step->outputs[0].data, step->outputs[1].data);
}

const Op scale_delta_op = {.name = "scale delta", .run = run_scale_delta};
const Op scale_fp32_delta_op = {
    .name = "scale delta", .run = run_scale_delta, .prefers_fp32 = true};
const Op unscale_gradients_op = {
    .name = "unscale gradients", .run = run_unscale_gradients, .prefers_fp32 = true};
const Op adjust_loss_scale_op = {
    .name = "adjust loss scale", .run = run_adjust_loss_scale, .prefers_fp32 = true};
