// With P the softmax of the scores and G the output's gradient: dV = P'G, and the scores' gradient
// is P * (GV' less its mean under P), from which dQ and dK follow.
#include "base/alloc.h"
#include "graph/tape.h"
#include "ops/attention.h"
#include "ops/dot_product.h"

static void add_scaled(float *to, const float *from, float factor, int count) {
    for (int i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void differentiate_sequence(const Step *step, size_t first, int head) {
    const Attention *attention = step->settings;
    const View *gradient = &step->inputs[0], *input = &step->inputs[1], *output = &step->outputs[0];
    int length = attention_length(attention, input), depth = attention->key_channels;
    int query = first_query_channel(attention, head), key = first_key_channel(attention, head);
    int value = first_value_channel(attention, head), width = attention->value_channels;
    float *weights = NEW_ARRAY(float, 2 * length), *slopes = weights + length;
    for (size_t pixel = first; pixel < first + length; pixel++) {
        const float *own = view_pixel(input, pixel) + query;
        const float *passed = view_pixel(gradient, pixel) + (size_t)head * width;
        float largest = -INFINITY, total = 0;
        for (int i = 0; i < length; i++) {
            weights[i] =
                attention->scale * dot_product(own, view_pixel(input, first + i) + key, depth);
            slopes[i] = dot_product(passed, view_pixel(input, first + i) + value, width);
            largest = fmaxf(largest, weights[i]);
        }
        for (int i = 0; i < length; i++)
            total += weights[i] = expf(weights[i] - largest);
        float mean_slope = dot_product(weights, slopes, length) / total;
        for (int i = 0; i < length; i++) {
            float weight = weights[i] / total;
            float by_score = attention->scale * weight * (slopes[i] - mean_slope);
            add_scaled(view_pixel(output, first + i) + value, passed, weight, width);
            add_scaled(view_pixel(output, first + i) + key, own, by_score, depth);
            add_scaled(view_pixel(output, pixel) + query, view_pixel(input, first + i) + key,
                       by_score, depth);
        }
    }
    free(weights);
}

static void run_gradient(const Step *step) {
    const Attention *attention = step->settings;
    const View *output = &step->outputs[0];
    size_t length = (size_t)attention_length(attention, output);
    view_clear(output);
#pragma omp parallel for
    for (int i = 0; i < output->batch * attention->areas * attention->heads; i++)
        differentiate_sequence(step, i / attention->heads * length, i % attention->heads);
}

const Op attention_gradient_op = {.name = "attention gradient", .run = run_gradient};

void attention_backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &attention_gradient_op, gradient, node->inputs[0]);
}
