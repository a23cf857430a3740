// [avgpool]: the mean of each channel over the whole picture.
#include "graph/tape.h"
#include "ops/layers.h"

static void run_avgpool(const Step *step) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    size_t pixels = (size_t)input->height * input->width;
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++) {
        for (int c = 0; c < output->channels; c++) {
            double sum = 0;
            for (size_t i = 0; i < pixels; i++)
                sum += view_pixel(input, picture * pixels + i)[c];
            view_pixel(output, (size_t)picture)[c] = (float)(sum / (double)pixels);
        }
    }
}

static void run_avgpool_gradient(const Step *step) {
    const View *output = &step->outputs[0];
    size_t pixels = (size_t)output->height * output->width;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                view_pixel(&step->inputs[0], pixel / pixels)[c] / (float)pixels;
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, &avgpool_gradient_op, gradient);
}

const Op avgpool_op = {.name = "avgpool", .run = run_avgpool, .backward = backward};
const Op avgpool_gradient_op = {.name = "avgpool gradient", .run = run_avgpool_gradient};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    layer->shape.width = layer->shape.height = 1;
    return true;
}

const LayerKind avgpool_layer = {
    .name = "avgpool", .alias = "avg", .keys = no_keys, .configure = configure, .op = &avgpool_op};
