#include "ops/dropout.h"

#include "graph/tape.h"
#include "ops/layers.h"

static void run_dropout(const Step *step) {
    const DropoutSettings *settings = step->settings;
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    size_t pixels = (size_t)output->height * output->width;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        Random random = layer_random(progress_in(&step->inputs[1]), step->node->origin->index,
                                     (int)(pixel / pixels));
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                view_pixel(input, pixel)[c] * dropout_factor(random, settings->probability,
                                                             pixel % pixels * output->channels + c);
    }
}

static Square square_of(const Step *step, int picture, int channel) {
    const Progress *progress = progress_in(&step->inputs[1]);
    Random random = layer_random(progress, step->node->origin->index, picture);
    return dropped_square(step->settings, progress, &step->inputs[0],
                          random_branch(random, (uint64_t)channel));
}

static void drop_blocks(const Step *step, int picture) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    float all = (float)output->height * (float)output->width * (float)output->channels, kept = all;
    for (int c = 0; c < output->channels; c++)
        kept -= powf((float)square_of(step, picture, c).side, 2);
    for (int c = 0; c < output->channels; c++) {
        Square square = square_of(step, picture, c);
        for (int y = 0; y < output->height; y++)
            for (int x = 0; x < output->width; x++)
                view_at(output, picture, y, x)[c] =
                    square_covers(square, y, x) ? 0 : view_at(input, picture, y, x)[c] * all / kept;
    }
}

static void run_dropblock(const Step *step) {
#pragma omp parallel for
    for (int picture = 0; picture < step->outputs[0].batch; picture++)
        drop_blocks(step, picture);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    DERIVE(tape, node, 0, node->op, gradient, node->inputs[1]);
}

const Op dropout_op = {.name = "dropout", .run = run_dropout, .backward = backward};
const Op dropblock_op = {.name = "dropblock", .run = run_dropblock, .backward = backward};

static const Key keys[] = {
    FLOAT_KEY(DropoutSettings, probability, ".2", 0, 1),
    FLAG_KEY(DropoutSettings, dropblock, "0"),
    INT_KEY(DropoutSettings, dropblock_size_abs, "7", 0, MAX_EXTENT),
    FLOAT_KEY(DropoutSettings, dropblock_size_rel, "0", 0, 1),
    {0},
};

static Tensor lower(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const DropoutSettings *settings = layer->settings;
    if (!graph->training || settings->probability == 0)
        return inputs[0];
    return graph_apply(graph, layer->origin, settings->dropblock ? &dropblock_op : &dropout_op,
                       settings, (Tensor[]){inputs[0], graph->training->progress}, 2, layer->shape);
}

const LayerKind dropout_layer = {
    .name = "dropout", .keys = keys, .settings_size = sizeof(DropoutSettings), .lower = lower};
