#include "ops/normalize.h"

#include "graph/tape.h"
#include "graph/training.h"

// Each thread takes whole channels, so sums do not depend on the number of threads. A block of
// them fills a cache line.
enum { BLOCK = 16 };

void store_statistics(const Step *step, int channel, double sum, double squares) {
    const View *outputs = step->outputs;
    double pixels = (double)view_pixel_count(&step->inputs[STATISTICS_INPUT]), mean = sum / pixels;
    float variance = fabsf((float)(squares / pixels - mean * mean));
    view_pixel(&outputs[STATISTICS_MEAN], 0)[channel] = (float)mean;
    view_pixel(&outputs[STATISTICS_VARIANCE], 0)[channel] = variance;
    roll_statistics(view_pixel(&outputs[STATISTICS_ROLLING_MEAN], 0) + channel,
                    view_pixel(&outputs[STATISTICS_ROLLING_VARIANCE], 0) + channel, (float)mean,
                    variance, (float)pixels, *(const float *)step->settings);
}

static void measure_block(const Step *step, int first, int count) {
    const View *input = &step->inputs[STATISTICS_INPUT];
    size_t pixels = view_pixel_count(input);
    double sums[BLOCK] = {0}, squares[BLOCK] = {0};
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const float *in = view_pixel(input, pixel) + first;
        for (int c = 0; c < count; c++) {
            sums[c] += in[c];
            squares[c] += (double)in[c] * in[c];
        }
    }
    for (int c = 0; c < count; c++)
        store_statistics(step, first + c, sums[c], squares[c]);
}

static void for_each_block(const Step *step, void (*work)(const Step *, int first, int count)) {
    int channels = step->inputs[0].channels;
#pragma omp parallel for
    for (int first = 0; first < channels; first += BLOCK)
        work(step, first, min_int(BLOCK, channels - first));
}

static void run_statistics(const Step *step) {
    for_each_block(step, measure_block);
}

const Op statistics_op = {.name = "batch statistics", .run = run_statistics};

typedef struct {
    const View *input, *further; // the inputs that follow the vectors
    Activation activation;
    int first;
    ChannelNorm norms[BLOCK];
} Block;

static Block block_of(const Step *step, int first, int count) {
    const Normalization *normalization = step->settings;
    Block block = {&step->inputs[BATCHNORM_INPUT],
                   step->inputs + normalization_input_count(normalization),
                   normalization->activation, .first = first};
    NormVectors vectors = norm_vectors(step);
    for (int c = 0; c < count; c++)
        block.norms[c] = channel_norm(&vectors, first + c);
    return block;
}

static float standardized(const Block *block, size_t pixel, int c) {
    return (view_pixel(block->input, pixel)[block->first + c] - block->norms[c].mean) *
           block->norms[c].inverse_deviation;
}

static float argument(const Block *block, size_t pixel, int c) {
    return standardized(block, pixel, c) * block->norms[c].scale + block->norms[c].bias;
}

static float argument_gradient(const Block *block, size_t pixel, int c) {
    return view_pixel(&block->further[0], pixel)[block->first + c] *
           activation_slope(block->activation, argument(block, pixel, c));
}

static void normalize_block(const Step *step, int first, int count) {
    Block block = block_of(step, first, count);
    bool has_residual = block.further < step->inputs + step->node->input_count;
    for (size_t pixel = 0; pixel < view_pixel_count(block.input); pixel++)
        for (int c = 0; c < count; c++)
            view_pixel(&step->outputs[0], pixel)[first + c] =
                activate(block.activation, argument(&block, pixel, c)) +
                (has_residual ? view_pixel(block.further, pixel)[first + c] : 0);
}

static void sum_block(const Step *step, int first, int count) {
    Block block = block_of(step, first, count);
    double sums[2][BLOCK] = {{0}};
    for (size_t pixel = 0; pixel < view_pixel_count(block.input); pixel++) {
        for (int c = 0; c < count; c++) {
            float gradient = argument_gradient(&block, pixel, c);
            sums[0][c] += gradient;
            sums[1][c] += gradient * standardized(&block, pixel, c);
        }
    }
    for (int i = 0; i < min_int(step->node->output_count, 2); i++)
        for (int c = 0; c < count; c++)
            view_pixel(&step->outputs[i], 0)[first + c] = (float)sums[i][c];
}

// An input also moves the mean and the variance, which takes two terms off its gradient.
static void differentiate_block(const Step *step, int first, int count) {
    Block block = block_of(step, first, count);
    size_t pixels = view_pixel_count(block.input);
    float means[2][BLOCK] = {{0}};
    for (int i = 0; ((const Normalization *)step->settings)->scales && i < 2; i++)
        for (int c = 0; c < count; c++)
            means[i][c] = view_pixel(&block.further[1 + i], 0)[first + c] / (float)pixels;
    for (size_t pixel = 0; pixel < pixels; pixel++)
        for (int c = 0; c < count; c++)
            view_pixel(&step->outputs[0], pixel)[first + c] =
                block.norms[c].scale * block.norms[c].inverse_deviation *
                (argument_gradient(&block, pixel, c) - means[0][c] -
                 means[1][c] * standardized(&block, pixel, c));
}

static void run_normalize(const Step *step) {
    for_each_block(step, normalize_block);
}

static void run_normalize_sums(const Step *step) {
    for_each_block(step, sum_block);
}

static void run_normalize_gradient(const Step *step) {
    for_each_block(step, differentiate_block);
}

static void backward(Tape *tape, const Node *node, Tensor gradient) {
    const Normalization *normalization = node->settings;
    int count = normalization_input_count(normalization);
    if (node->input_count > count)
        tape_pass(tape, node->inputs[count], gradient);
    Tensor operands[BATCHNORM_VARIANCE + 4];
    memcpy(operands, node->inputs, sizeof(Tensor) * count);
    operands[count++] = gradient;
    Node *sums =
        graph_add_writer(tape_graph(tape), node->origin, &normalize_sums_op, normalization,
                         operands, count, tape_new_gradient(tape, node->inputs[BATCHNORM_BIAS]));
    if (normalization->scales) {
        node_add_output(sums, tape_new_gradient(tape, node->inputs[BATCHNORM_SCALE]));
        operands[count++] = sums->outputs[0];
        operands[count++] = sums->outputs[1];
    }
    Tensor input = node->inputs[BATCHNORM_INPUT];
    if (!normalization->scales && normalization->activation == ACTIVATION_LINEAR)
        tape_pass(tape, input, gradient);
    else
        tape_derive(tape, node, input, &normalize_gradient_op, operands, count);
}

const Op normalize_op = {.name = "normalize", .run = run_normalize, .backward = backward};
const Op normalize_sums_op = {.name = "normalize sums", .run = run_normalize_sums};
const Op normalize_gradient_op = {.name = "normalize gradient", .run = run_normalize_gradient};

// Puts the mini-batch's mean and variance in the place of the rolling ones.
static void add_statistics(Graph *graph, const Layer *layer, Tensor *inputs) {
    Storage vector = {.batch = 1, .shape = {inputs[0].channels, 1, 1}, .packed = true};
    Tensor rolling_mean = inputs[BATCHNORM_MEAN], rolling_variance = inputs[BATCHNORM_VARIANCE];
    inputs[BATCHNORM_MEAN] = graph_add_storage(graph, vector);
    inputs[BATCHNORM_VARIANCE] = graph_add_storage(graph, vector);
    Node *node = graph_add_writer(
        graph, layer->origin, &statistics_op, &layer->network->settings.batch_norm_momentum,
        (Tensor[]){inputs[0], rolling_mean, rolling_variance}, 3, inputs[BATCHNORM_MEAN]);
    node_add_output(node, inputs[BATCHNORM_VARIANCE]);
    node_add_output(node, rolling_mean);
    node_add_output(node, rolling_variance);
}

// A frozen layer keeps its rolling statistics, and uses them.
Tensor graph_normalize_in_training(Graph *graph, const Layer *layer, const Tensor *inputs,
                                   bool scales) {
    Normalization *normalization = graph_allocate(graph, sizeof *normalization);
    normalization->scales = scales;
    Tensor operands[BATCHNORM_VARIANCE + 1];
    int count = normalization_input_count(normalization);
    memcpy(operands, inputs, sizeof(Tensor) * count);
    if (scales && layer->index >= graph->training->frozen_layers)
        add_statistics(graph, layer, operands);
    return graph_apply(graph, layer->origin, &normalize_op, normalization, operands, count,
                       tensor_shape(graph, inputs[0]));
}
