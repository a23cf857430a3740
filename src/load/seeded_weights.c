#include "load/seeded_weights.h"

#include "base/alloc.h"
#include "cpu/device.h"
#include "model/compile.h"
#include "ops/connected.h"
#include "ops/convolutional.h"
#include "ops/layers.h"
#include "runtime/feed.h"

enum { CANDIDATES = 12 }; // boxes that pass the default threshold, before NMS

#define THRESHOLD_LOGIT (-1.F) // of a score of about 0.25
#define OBJECTNESS_SPREAD 2.F
#define CLASS_BIAS 7.F

static float lattice_value(Random octave, int x, int y) {
    Random random = random_branch(octave, (uint64_t)y << 32 | (uint64_t)x);
    return random_uniform(&random, -1, 1);
}

// The sum of square blocks of each power-of-two size.
bool synthetic_picture(Image *picture, Shape shape, Error *error) {
    enum { OCTAVES = 8 };
    if (!image_create(picture, shape.width, shape.height, shape.channels, error))
        return false;
#pragma omp parallel for
    for (int y = 0; y < shape.height; y++) {
        for (int x = 0; x < shape.width; x++) {
            for (int c = 0; c < shape.channels; c++) {
                float level = 120;
                for (int i = 0; i < OCTAVES; i++) {
                    // Every third octave has colour.
                    Random octave = random_seeded(i + OCTAVES * (i % 3 == 1 ? c : 0));
                    level += (float)(20 + 5 * i) * lattice_value(octave, x >> i, y >> i);
                }
                image_at(picture, x, y)[c] = (uint8_t)fminf(fmaxf(level, 0), 255);
            }
        }
    }
    return true;
}

// Near 0 the smooth relatives of ReLU have a gain that grows with their input, so that a picture
// unlike the synthetic one would fade or explode. Far from 0 their gain is constant.
static float wanted_rms(const Layer *layer) {
    if (layer->kind != &convolutional_layer)
        return 1;
    switch (((const ConvolutionalSettings *)layer->settings)->activation) {
    case ACTIVATION_SWISH:
    case ACTIVATION_MISH:
    case ACTIVATION_GELU:
    case ACTIVATION_GELU_ERF:
    case ACTIVATION_HARD_MISH:
    case ACTIVATION_HARD_SWISH: return 6;
    default: return 1;
    }
}

static double rms_of(const View *view) {
    double sum = 0;
    for (size_t pixel = 0; pixel < view_pixel_count(view); pixel++)
        for (int c = 0; c < view->channels; c++)
            sum += view_pixel(view, pixel)[c] * view_pixel(view, pixel)[c];
    return sqrt(sum / (double)view_pixel_count(view) / view->channels);
}

// Rounded, so that the weights seldom depend on the last bits that a processor computes.
static float rounded(double factor) {
    return (float)exp2(round(32 * log2(factor)) / 32);
}

static void scale_values(float *values, size_t count, float factor) {
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
}

static Parameter *weights_of(Layer *layer) {
    for (int i = 0; i < layer->parameter_count; i++)
        if (layer->parameters[i].role == PARAMETER_WEIGHTS)
            return &layer->parameters[i];
    return NULL;
}

// The product is scaled too, since the next layers read it.
static void rescale(Layer *layer, const View *product) {
    double rms = rms_of(product);
    if (!(rms > 0 && isfinite(rms)))
        return;
    float factor = rounded(wanted_rms(layer) / rms);
    scale_values(weights_of(layer)->values, parameter_size(weights_of(layer)), factor);
    for (size_t pixel = 0; pixel < view_pixel_count(product); pixel++)
        scale_values(view_pixel(product, pixel), (size_t)product->channels, factor);
}

static int falling(const void *a, const void *b) {
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

// Takes the mean input's direction out of a 1x1 filter, so that it answers to the picture's
// content and not to its brightness.
static void remove_mean_response(float *filter, const View *input) {
    double *mean = NEW_ARRAY(double, input->channels), response = 0, norm = 0;
    for (size_t pixel = 0; pixel < view_pixel_count(input); pixel++)
        for (int c = 0; c < input->channels; c++)
            mean[c] += view_pixel(input, pixel)[c];
    for (int c = 0; c < input->channels; c++) {
        response += mean[c] * filter[c];
        norm += mean[c] * mean[c];
    }
    for (int c = 0; norm > 0 && c < input->channels; c++)
        filter[c] -= (float)(mean[c] * response / norm);
    free(mean);
}

// Makes a 1x1 filter give a logit that passes the threshold in `count` cells. Returns its bias.
static float fit_logit(float *filter, const View *input, int count) {
    size_t cells = view_pixel_count(input);
    remove_mean_response(filter, input);
    float *logits = NEW_ARRAY(float, cells);
    for (size_t cell = 0; cell < cells; cell++)
        for (int c = 0; c < input->channels; c++)
            logits[cell] += filter[c] * view_pixel(input, cell)[c];
    double rms = rms_of(&(View){logits, VALUE_FP32, 1, 1, (int)cells, 1, 1});
    float factor = rms > 1e-3 ? rounded(OBJECTNESS_SPREAD / rms) : 1;
    scale_values(filter, (size_t)input->channels, factor);
    qsort(logits, cells, sizeof *logits, falling);
    float bias = THRESHOLD_LOGIT - factor * logits[min_size((size_t)count, cells - 1)];
    free(logits);
    return roundf(64 * bias) / 64;
}

// The boxes that each anchor of each scale is to find.
static int share_of_candidates(const Network *network) {
    int anchors = 0;
    for (int i = 0; i < network->layer_count; i++) {
        const Head *head = network->layers[i].head;
        anchors += head ? head->anchor_count * max_int(head->scale_count, 1) : 0;
    }
    return max_int(CANDIDATES / max_int(anchors, 1), 1);
}

static bool gives_part(const Layer *layer, const Layer *detect, HeadPart part) {
    for (int i = detect->head->first_input[part]; i < detect->head->first_input[part + 1]; i++)
        if (detect->inputs[i] == layer->index)
            return true;
    return false;
}

// Each anchor finds a few boxes, all of one class. It needs a 1x1 convolution with a plain bias
// that feeds a head directly.
static void plant_objects(const Network *network, Layer *layer, const View *input) {
    const Layer *last = network_last_head(network);
    const Parameter *weights = weights_of(layer);
    if (!last || layer->index >= last->index || layer->parameter_count != 2 || weights->taps != 1 ||
        weights->channels != input->channels)
        return;
    bool is_split = head_is_split(last->head);
    const Head *head = is_split ? last->head : layer[1].head;
    float *biases = layer->parameters[0].values;
    for (int i = 0; is_split && gives_part(layer, last, PART_OBJECTNESS) && i < weights->rows; i++)
        biases[i] = CLASS_BIAS;
    if (!head || (is_split && !gives_part(layer, last, PART_SCORES)))
        return;
    for (int anchor = 0; anchor < head->anchor_count; anchor++) {
        int first_class =
            is_split ? anchor * head->classes : head_objectness_channel(head, anchor) + 1;
        for (int i = 0; i < head->classes; i++)
            biases[first_class + i] = i == anchor % head->classes ? CLASS_BIAS : -CLASS_BIAS;
        int deciding = is_split ? first_class + anchor % head->classes : first_class - 1;
        biases[deciding] = fit_logit(weights->values + (size_t)deciding * weights->channels, input,
                                     share_of_candidates(network));
    }
}

static bool run_and_rescale(Network *network, Program *program, bool finds_objects, Error *error) {
    for (int i = 0, rescaled = -1; i < program->graph->node_count; i++) {
        const Step *step = &program->steps[i];
        const Op *op = step->node->op;
        if (!program_launch_step(program, i, 0, error))
            return false;
        if (op != &convolution_op && op != &connected_op)
            continue;
        Layer *layer = &network->layers[step->node->origin->index];
        if (layer->index == rescaled || !weights_of(layer))
            continue;
        rescaled = layer->index;
        rescale(layer, &step->outputs[0]);
        if (finds_objects && op == &convolution_op)
            plant_objects(network, layer, &step->inputs[0]);
    }
    return true;
}

bool weights_balance(Network *network, bool finds_objects, Error *error) {
    Device *cpu = cpu_device();
    size_t peak_bytes = cpu->peak_bytes; // a benchmark reports it
    Program *program = program_compile(
        network, cpu, &(ProgramOptions){.compile.unfused = true, .batch = 1}, error);
    Feed feed = feed_create(cpu);
    Image picture = {0};
    bool ok = program && synthetic_picture(&picture, network->input, error);
    Picture pixels = picture_of(&picture);
    ok =
        ok &&
        feed_load(&feed, &pixels, 1, network->input, FIT_STRETCH, &network->preprocessing, error) &&
        feed_fit(&feed, program, error) && run_and_rescale(network, program, finds_objects, error);
    image_free(&picture);
    feed_free(&feed);
    program_free(program);
    cpu->peak_bytes = peak_bytes;
    return ok;
}
