#include "calibrate/calibrate.h"

#include <omp.h>

#include "base/alloc.h"
#include "calibrate/histogram.h"
#include "cpu/device.h"
#include "input/frames.h"
#include "load/seeded_weights.h"
#include "model/compile.h"
#include "model/int8_ranges.h"
#include "ops/convolutional.h"
#include "runtime/feed.h"

// More pictures hardly move the ranges.
enum { MOST_PICTURES = 64, FRAME_GAP = 10 };

// The network in fp32 on the CPU, so that every machine finds the same ranges.
typedef struct {
    Network *network;
    Program *program;
    Feed feed;
    Histogram **histograms; // by layer, or NULL
    int pictures;
    size_t peak_bytes; // the CPU's before, which a benchmark reports
} Calibration;

static bool calibration_start(Calibration *calibration, Network *network, Error *error) {
    Device *cpu = cpu_device();
    *calibration = (Calibration){network, .feed = feed_create(cpu),
                                 .histograms = NEW_ARRAY(Histogram *, network->layer_count),
                                 .peak_bytes = cpu->peak_bytes};
    calibration->program = program_compile(
        network, cpu, &(ProgramOptions){.compile.stores_inputs = true, .batch = 1}, error);
    return calibration->program != NULL;
}

static void calibration_free(Calibration *calibration) {
    for (int i = 0; i < calibration->network->layer_count; i++)
        free(calibration->histograms[i]);
    free(calibration->histograms);
    feed_free(&calibration->feed);
    program_free(calibration->program);
    cpu_device()->peak_bytes = calibration->peak_bytes;
}

static FitMode fit_mode(const Network *network) {
    if (!network_last_head(network))
        return FIT_CENTRE_CROP;
    return network->settings.letter_box ? FIT_LETTERBOX : FIT_STRETCH;
}

static bool add_picture(Calibration *calibration, const Picture *picture, Error *error) {
    const Network *network = calibration->network;
    Program *program = calibration->program;
    if (!feed_load(&calibration->feed, picture, 1, network->input, fit_mode(network),
                   &network->preprocessing, error) ||
        !feed_fit(&calibration->feed, program, error))
        return false;
    for (int i = 0; i < program->graph->node_count; i++) {
        const Step *step = &program->steps[i];
        if (can_round_operands(program->graph, step->node)) {
            Histogram **histogram = &calibration->histograms[step->node->origin->index];
            if (!*histogram)
                *histogram = NEW(Histogram);
            histogram_add(*histogram, &step->inputs[CONVOLUTION_INPUT]);
        }
        if (!program_launch_step(program, i, 0, error))
            return false;
    }
    calibration->pictures++;
    return true;
}

static bool set_ranges(const Calibration *calibration, Error *error) {
    Network *network = calibration->network;
    network_clear_int8_ranges(network);
    for (int i = 0; i < network->layer_count; i++) {
        const Histogram *histogram = calibration->histograms[i];
        if (histogram && !histogram_is_finite(histogram))
            return LAYER_FAIL(error, &network->layers[i], NULL,
                              "this layer's input is not finite, so it has no int8 range; the "
                              "weights may be damaged or for another cfg");
        if (histogram)
            network_set_int8_range(network, i, histogram_best_range(histogram));
    }
    return true;
}

// Every nth of many, since neighbours in a folder are often alike.
static Inputs *open_sample(const char *input) {
    Inputs *all = inputs_open(&input, 1, &(InputOptions){0});
    InputCount count = inputs_count(all);
    int gap = divide_up(count.pictures + count.videos, MOST_PICTURES);
    if (gap <= 1)
        return all;
    inputs_close(all);
    return inputs_open(&input, 1, &(InputOptions){.shard = {0, gap}});
}

static bool add_frames(Calibration *calibration, Frames *frames, Error *error) {
    bool ok = true;
    for (Frame *frame;
         ok && calibration->pictures < MOST_PICTURES && (frame = frames_next(frames));) {
        ok = frame->input.problem ? FAIL(error, "%s", frame->input.problem)
                                  : add_picture(calibration, &frame->picture, error);
        frame_free(frame);
    }
    return ok;
}

bool calibrate_network(Network *network, const char *input, Error *error) {
    Inputs *inputs = open_sample(input);
    FrameOptions options = {network->input.channels, omp_get_max_threads(), .decoder = DECODER_CPU,
                            .every = FRAME_GAP};
    Frames *frames = frames_open(inputs, options, error);
    Calibration calibration;
    bool ok = calibration_start(&calibration, network, error) && frames &&
              add_frames(&calibration, frames, error) &&
              (calibration.pictures > 0 || FAIL(error, "%s: it has no pictures", input)) &&
              set_ranges(&calibration, error);
    calibration_free(&calibration);
    frames_close(frames);
    inputs_close(inputs);
    return ok;
}

bool calibrate_on_synthetic_picture(Network *network, Error *error) {
    Calibration calibration;
    Image image = {0};
    bool ok = calibration_start(&calibration, network, error) &&
              synthetic_picture(&image, network->input, error);
    Picture picture = picture_of(&image);
    ok = ok && add_picture(&calibration, &picture, error) && set_ranges(&calibration, error);
    image_free(&image);
    calibration_free(&calibration);
    return ok;
}
