#include "ops/dropout.h"

#include "graph/backward.h"
#include "ops/layers.h"

static void run_dropout(const Step *step) {
    const DropoutSettings *settings = step->settings;
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    size_t pixels = (size_t)output->height * output->width;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++) {
        Random random = dropout_random(progress_in(&step->inputs[1]), step->node->layer->index,
                                       (int)(pixel / pixels));
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                view_pixel(input, pixel)[c] * dropout_factor(random, settings->probability,
                                                             pixel % pixels * output->channels + c);
    }
}

typedef struct {
    int left, top, side; // with side 0, nothing is dropped
} Square;

// Blocks grow in size and in number over the first 85 % of training. A channel loses at most one.
static Square dropped_square(const Step *step, int picture, int channel) {
    const DropoutSettings *settings = step->settings;
    const Progress *progress = progress_in(&step->inputs[1]);
    int width = step->inputs[0].width, height = step->inputs[0].height;
    int shorter = min_int(width, height);
    float ramp = fminf((float)progress->iteration / (0.85F * (float)progress->last_iteration), 1);
    float full_side = settings->dropblock_size_rel > 0
                          ? settings->dropblock_size_rel * (float)shorter
                          : (float)settings->dropblock_size_abs;
    int side = clamp_int((int)(ramp * full_side), 1, shorter);
    float seed_chance = ramp * settings->probability / (float)(side * side);
    Random random = random_branch(dropout_random(progress, step->node->layer->index, picture),
                                  (uint64_t)channel);
    if (random_uniform(&random, 0, 1) < powf(1 - seed_chance, (float)width * (float)height))
        return (Square){0};
    int left = random_below(&random, width - side + 1);
    return (Square){left, random_below(&random, height - side + 1), side};
}

static void drop_blocks(const Step *step, int picture) {
    const View *input = &step->inputs[0], *output = &step->outputs[0];
    float all = (float)output->height * (float)output->width * (float)output->channels, kept = all;
    for (int c = 0; c < output->channels; c++)
        kept -= powf((float)dropped_square(step, picture, c).side, 2);
    for (int c = 0; c < output->channels; c++) {
        Square square = dropped_square(step, picture, c);
        for (int y = 0; y < output->height; y++) {
            for (int x = 0; x < output->width; x++) {
                bool dropped = x >= square.left && x < square.left + square.side &&
                               y >= square.top && y < square.top + square.side;
                view_at(output, picture, y, x)[c] =
                    dropped ? 0 : view_at(input, picture, y, x)[c] * all / kept;
            }
        }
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
    return graph_apply(graph, layer, settings->dropblock ? &dropblock_op : &dropout_op, settings,
                       (Tensor[]){inputs[0], graph->training->progress}, 2, layer->shape);
}

const LayerKind dropout_layer = {
    .name = "dropout", .keys = keys, .settings_size = sizeof(DropoutSettings), .lower = lower};
