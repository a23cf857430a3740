// The gradients of a convolution's input and weights.
#include "graph/tape.h"
#include "ops/convolutional.h"

static void add_scaled(float *to, float factor, const float *from, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        to[i] += factor * from[i];
}

// Visits the taps of one filter over one picture. For each, it adds the output's gradient times the
// weights to the input, or times the input to the weights.
static void spread(const Window *window, const View *gradient, const View *input,
                   const View *weights, int picture, int filter, bool to_weights) {
    int channels = weights->channels;
    int first_channel = filter / (weights->batch / window->groups) * channels;
    for (int pixel = 0; pixel < gradient->height * gradient->width; pixel++) {
        int y = pixel / gradient->width, x = pixel % gradient->width;
        float factor = view_at(gradient, picture, y, x)[filter];
        for (int v = 0; v < window->size; v++) {
            int row = window_source(window, y, window->stride_y, v);
            for (int u = 0; row >= 0 && row < input->height && u < window->size; u++) {
                int column = window_source(window, x, window->stride_x, u);
                if (column < 0 || column >= input->width)
                    continue;
                float *in = view_at(input, picture, row, column) + first_channel;
                float *tap = view_at(weights, filter, 0, v * window->size + u);
                add_scaled(to_weights ? tap : in, factor, to_weights ? in : tap, channels);
            }
        }
    }
}

static void run_input_gradient(const Step *step) {
    const View *gradient = &step->inputs[0], *output = &step->outputs[0];
    if (!accumulates(step->node))
        view_clear(output);
#pragma omp parallel for
    for (int picture = 0; picture < output->batch; picture++)
        for (int filter = 0; filter < gradient->channels; filter++)
            spread(step->settings, gradient, output, &step->inputs[CONVOLUTION_WEIGHTS], picture,
                   filter, false);
}

static void run_weight_gradient(const Step *step) {
    const View *gradient = &step->inputs[0], *output = &step->outputs[0];
    view_clear(output);
#pragma omp parallel for
    for (int filter = 0; filter < gradient->channels; filter++)
        for (int picture = 0; picture < gradient->batch; picture++)
            spread(step->settings, gradient, &step->inputs[1], output, picture, filter, true);
}

const Op convolution_input_gradient_op = {.name = "convolution input gradient",
                                          .run = run_input_gradient};
const Op convolution_weight_gradient_op = {.name = "convolution weight gradient",
                                           .run = run_weight_gradient};

void convolution_backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, CONVOLUTION_INPUT, &convolution_input_gradient_op, gradient,
           node->inputs[CONVOLUTION_WEIGHTS]);
    DERIVE(tape, node, CONVOLUTION_WEIGHTS, &convolution_weight_gradient_op, gradient,
           node->inputs[CONVOLUTION_INPUT]);
}
