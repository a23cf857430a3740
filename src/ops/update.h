// The update: SGD with momentum, Adam or AdamW, and the weights' moving average. It runs after
// every mini-batch, and adds the gradients up until one ends its iteration.
#pragma once

#include "graph/training.h"

typedef struct {
    float momentum, B1, B2, eps, ema_alpha;
    bool adam, decouples_decay; // AdamW has both
} UpdateRule;

// What one parameter has of its own.
typedef struct {
    float rate_factor, decay, clip;
    int first_iteration;
} ParameterRule;

typedef struct {
    UpdateRule rule;
    int count;
    ParameterRule *parameters;
} Update;

// Its settings are an Update. Its inputs are the progress, then each parameter's gradient, values
// and moments. It writes the last two.
extern const Op update_op;

// The rows of a parameter's moments. Adam alone has the second and third, and the average is last.
enum { MOMENT_VELOCITY, MOMENT_FIRST, MOMENT_SECOND };

PORTABLE int average_row(const UpdateRule *rule) {
    return rule->adam ? MOMENT_SECOND + 1 : MOMENT_VELOCITY + 1;
}

typedef struct {
    ParameterRule rule;
    const float *gradient;
    float *values, *moments;
    size_t size;
} UpdatedParameter;

static inline UpdatedParameter updated_parameter(const Step *step, int index) {
    const View *gradient = &step->inputs[1 + 3 * index], *values = gradient + 1,
               *moments = gradient + 2;
    UpdatedParameter parameter = {((const Update *)step->settings)->parameters[index],
                                  (const float *)gradient->data, (float *)values->data,
                                  (float *)moments->data, (size_t)moments->channels};
    return parameter;
}

// Adam's corrections for moments that start from zero.
typedef struct {
    float first, second;
} Debiasing;

PORTABLE Debiasing debiasing_at(const UpdateRule *rule, int iteration) {
    Debiasing debiasing = {1, 1};
    if (rule->adam) {
        debiasing.first /= 1 - powf(rule->B1, (float)iteration);
        debiasing.second /= 1 - powf(rule->B2, (float)iteration);
    }
    return debiasing;
}

// `moments` are one value's, `stride` apart.
PORTABLE float adam_direction(const UpdateRule *rule, Debiasing debiasing, float gradient,
                              float *moments, size_t stride) {
    float *first = &moments[MOMENT_FIRST * stride], *second = &moments[MOMENT_SECOND * stride];
    *first = rule->B1 * *first + (1 - rule->B1) * gradient;
    *second = rule->B2 * *second + (1 - rule->B2) * gradient * gradient;
    return *first * debiasing.first / (sqrtf(*second * debiasing.second) + rule->eps);
}

PORTABLE float apply_average(const UpdateRule *rule, AverageAction action, float value,
                             float *average) {
    if (action == AVERAGE_APPLY)
        return *average;
    *average = action == AVERAGE_START ? value : value + rule->ema_alpha * (*average - value);
    return value;
}

PORTABLE void update_value(const UpdateRule *rule, const Progress *progress, Debiasing debiasing,
                           const UpdatedParameter *parameter, size_t index) {
    const ParameterRule *own = &parameter->rule;
    float *moments = parameter->moments + index, value = parameter->values[index];
    float velocity = *moments + parameter->gradient[index], pictures = (float)progress->pictures;
    if (!progress->ends_iteration) {
        *moments = velocity;
        return;
    }
    bool moves = progress->iteration >= own->first_iteration;
    if (!rule->decouples_decay)
        velocity -= own->decay * pictures * value;
    else if (moves)
        value -= progress->rate * own->rate_factor * own->decay * value;
    *moments = moves && !rule->adam ? rule->momentum * velocity : 0;
    if (moves)
        value += progress->rate * own->rate_factor *
                 (rule->adam ? adam_direction(rule, debiasing, velocity, moments, parameter->size)
                             : velocity / pictures);
    if (own->clip > 0 && fabsf(value) > own->clip)
        value = copysignf(own->clip, value);
    if (progress->average != AVERAGE_IDLE)
        value = apply_average(rule, progress->average, value,
                              &moments[average_row(rule) * parameter->size]);
    parameter->values[index] = value;
}
