// [avgpool]: the mean of each channel over the whole picture.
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

const Op avgpool_op = {.name = "avgpool", .run = run_avgpool};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network, (void)error;
    layer->shape.width = layer->shape.height = 1;
    return true;
}

const LayerKind avgpool_layer = {
    .name = "avgpool", .alias = "avg", .keys = no_keys, .configure = configure, .op = &avgpool_op};
