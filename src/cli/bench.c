#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "calibrate/calibrate.h"
#include "cli/command.h"
#include "cli/model.h"
#include "cli/steps.h"
#include "detect/detector.h"
#include "load/seeded_weights.h"
#include "model/compile.h"
#include "model/int8_ranges.h"
#include "ops/flops.h"
#include "runtime/timing.h"
#include "train/trainer.h"

enum { MOST_RUNS = 500, LEAST_RUNS = 3 };

typedef struct {
    bool train, layers;
    const char *trace;
    float seconds;
} BenchOptions;

// A network that is ready to take pictures from host memory to results in host memory.
typedef struct {
    Program *program;
    Image *pictures;
    Detector *detector; // NULL for a network that finds no boxes, which has the feed instead
    Feed feed;
    Trainer *trainer; // with --train, which has the feed too
    Labels labels;
    int objects; // that the detector last found in a picture
} Subject;

typedef struct {
    double median, end_to_end; // seconds
    double *steps;             // NULL unless they were asked for
    int objects;               // in each picture, or -1 without a detector
} Times;

// Each picture has its own bytes, as real ones do, so that the caches do not flatter the upload.
static bool make_pictures(Subject *subject, Error *error) {
    const Graph *graph = subject->program->graph;
    Shape input = tensor_shape(graph, graph->input);
    Image *pictures = subject->pictures = NEW_ARRAY(Image, graph->batch);
    bool ok = synthetic_picture(pictures, input, error);
    for (int i = 1; ok && i < graph->batch; i++)
        ok = image_crop(pictures, (Area){0, 0, input.width, input.height}, &pictures[i], error);
    return ok;
}

static bool create_trainer(Subject *subject, Network *network, Device *device,
                           const Arguments *arguments, Error *error) {
    int batch = max_int(network->settings.batch / network->settings.subdivisions, 1);
    TrainerOptions options = {.program = program_options_from(arguments, batch, TUNING_FULL),
                              .subdivisions = 1};
    subject->trainer = trainer_create(network, device, &options, error);
    if (!subject->trainer)
        return false;
    subject->program = trainer_program(subject->trainer);
    subject->labels = labels_at_random(network, options.program.batch, random_seeded(1));
    return true;
}

static bool subject_create(Subject *subject, const Model *model, const Arguments *arguments,
                           Error *error) {
    Device *device = model->devices[0];
    DetectorOptions options = {.program = program_options_from(arguments, 1, TUNING_FULL),
                               .threshold = arguments->thresh,
                               .nms_threshold = nms_threshold_for(arguments, model->network)};
    *subject = (Subject){.feed = feed_create(device)};
    if (((const BenchOptions *)arguments->own)->train)
        return create_trainer(subject, model->network, device, arguments, error) &&
               make_pictures(subject, error);
    if (!model->source_has_weights && !(weights_balance(model->network, true, error) &&
                                        calibrate_if_asked(model, arguments, error)))
        return false;
    if (arguments->precision == PRECISION_INT8 && !network_has_int8_ranges(model->network) &&
        !calibrate_on_synthetic_picture(model->network, error))
        return false;
    if (network_class_count(model->network) == 0) {
        subject->program = program_compile(model->network, device, &options.program, error);
    } else {
        subject->detector = detector_create(model->network, device, &options, error);
        subject->program = subject->detector ? detector_program(subject->detector) : NULL;
    }
    return subject->program && make_pictures(subject, error);
}

static void subject_free(Subject *subject) {
    for (int i = 0; subject->pictures && i < subject->program->graph->batch; i++)
        image_free(&subject->pictures[i]);
    free(subject->pictures);
    feed_free(&subject->feed);
    labels_free(&subject->labels);
    if (subject->trainer)
        trainer_free(subject->trainer);
    else if (subject->detector)
        detector_free(subject->detector);
    else
        program_free(subject->program);
}

static bool detect_objects(Subject *subject, Error *error) {
    Detector *detector = subject->detector;
    const Detections *found =
        detector_submit(detector, subject->pictures, detector_batch(detector), error)
            ? detector_collect(detector, error)
            : NULL;
    subject->objects = found ? found->count : 0;
    return found != NULL;
}

static bool run_end_to_end(Subject *subject, Error *error) {
    Program *program = subject->program;
    const Graph *graph = program->graph;
    if (subject->detector)
        return detect_objects(subject, error);
    Picture *pictures = pictures_of(subject->pictures, graph->batch);
    bool is_loaded =
        feed_load(&subject->feed, pictures, graph->batch, tensor_shape(graph, graph->input),
                  FIT_STRETCH, &graph->network->preprocessing, error);
    free(pictures);
    if (!is_loaded)
        return false;
    IterationResult result;
    if (subject->trainer)
        return feed_fit(&subject->feed, program, error) &&
               trainer_queue(subject->trainer, &subject->labels, error) &&
               trainer_take_result(subject->trainer, &result, error);
    return feed_run(&subject->feed, program, error) &&
           mirror_host(&program->mirrors[graph->outputs[0].tensor.storage], ACCESS_READ, error);
}

static bool time_end_to_end(Subject *subject, double budget, double *seconds, Error *error) {
    double samples[MOST_RUNS], deadline = clock_seconds() + budget;
    int count = 0;
    while (count < LEAST_RUNS || (count < MOST_RUNS && clock_seconds() < deadline)) {
        double start = clock_seconds();
        if (!run_end_to_end(subject, error))
            return false;
        samples[count++] = clock_seconds() - start;
    }
    *seconds = median_of(samples, count);
    return true;
}

// The first run leaves real values in the input.
static bool measure(Subject *subject, const BenchOptions *options, Times *times, Error *error) {
    if (!run_end_to_end(subject, error))
        return false;
    times->objects = subject->detector ? subject->objects : -1;
    return program_time(subject->program, MOST_RUNS, options->seconds, &times->median, error) &&
           time_end_to_end(subject, options->seconds, &times->end_to_end, error);
}

static bool look_inside(Program *program, const BenchOptions *options, Times *times, Error *error) {
    if (options->trace && !write_trace(program, options->trace, error))
        return false;
    if (!options->layers)
        return true;
    times->steps = NEW_ARRAY(double, program->graph->node_count);
    return program_time_steps(program, times->steps, error);
}

// The one that does most of the work.
static const char *main_precision(const Graph *graph) {
    double flops[PRECISION_COUNT] = {0};
    Precision most = PRECISION_FP32;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        flops[node->precision] += node_flops(graph, node);
        most = flops[node->precision] > flops[most] ? node->precision : most;
    }
    return precision_names[most];
}

static void print_text(FILE *stream, const Program *program, const Times *times) {
    const Graph *graph = program->graph;
    if (times->steps)
        print_step_times(stream, program, times->steps);
    fprintf(stream, "%s, %s, batch %d, %s\n", graph->network->cfg->path,
            shape_text(tensor_shape(graph, graph->input)).text, graph->batch,
            main_precision(graph));
    fprintf(stream, "device      %s (%s)\n", program->device->name, program->device->description);
    fprintf(stream, "median      %.3f ms, %.1f pictures/s\n", 1e3 * times->median,
            graph->batch / times->median);
    fprintf(stream, "end to end  %.3f ms\n", 1e3 * times->end_to_end);
    fprintf(stream, "peak memory %.1f MiB\n", mebibytes(program->device->peak_bytes));
    fprintf(stream, "streams     %d\n", program_stream_count(program));
    if (times->objects >= 0)
        fprintf(stream, "objects     %d in each picture\n", times->objects);
}

static void print_json(FILE *stream, const Program *program, const Times *times) {
    const Graph *graph = program->graph;
    cJSON *document = cJSON_CreateObject();
    json_add_rounded(document, "median_ms", 1e3 * times->median);
    json_add_rounded(document, "end_to_end_ms", 1e3 * times->end_to_end);
    json_add_rounded(document, "peak_mib", mebibytes(program->device->peak_bytes));
    cJSON_AddNumberToObject(document, "streams", program_stream_count(program));
    json_add_rounded(document, "pictures_per_second", graph->batch / times->median);
    cJSON_AddStringToObject(document, "cfg", graph->network->cfg->path);
    json_add_shape(document, "input", tensor_shape(graph, graph->input));
    cJSON_AddNumberToObject(document, "batch", graph->batch);
    cJSON_AddStringToObject(document, "precision", main_precision(graph));
    cJSON_AddStringToObject(document, "device", program->device->name);
    cJSON_AddStringToObject(document, "hardware", program->device->description);
    if (times->objects >= 0)
        cJSON_AddNumberToObject(document, "objects", times->objects);
    if (times->steps)
        cJSON_AddItemToObject(document, "layers", step_times_json(program, times->steps));
    json_print_document(stream, document);
}

static bool run_bench(const Arguments *arguments, Error *error) {
    ModelRequest request = {.source = arguments->model};
    Model model;
    if (!model_load(&model, arguments, request, error))
        return false;
    Subject subject;
    Times times = {0};
    bool ok = subject_create(&subject, &model, arguments, error) &&
              measure(&subject, arguments->own, &times, error) &&
              look_inside(subject.program, arguments->own, &times, error);
    if (ok)
        (arguments->format == FORMAT_JSON ? print_json : print_text)(arguments->stream,
                                                                     subject.program, &times);
    free(times.steps);
    subject_free(&subject);
    model_free(&model);
    return ok;
}

static const Option bench_options[] = {
    FLAG_OPTION("--train", BenchOptions, train,
                "Time a training step: forward, loss, backward, update"),
    FLAG_OPTION("--layers", BenchOptions, layers, "Time each step too, with FLOP/s and bytes/s"),
    OPTION("--trace", "FILE", parse_text, BenchOptions, trace, .path = PATH_WRITE_REPORT,
           .help = "Write one run as a trace that Perfetto opens"),
    OPTION("--seconds", "TIME", parse_float, BenchOptions, seconds, .fallback = "1", .most = 3600,
           .help = "The longest that each figure is sampled for"),
    {0},
};

const Command bench_command = {
    .name = "bench",
    .operands = "CFG [WEIGHTS]",
    .summary = "Measure a network's speed and memory",
    .details =
        "It runs one batch at the cfg's size, with seeded random weights if none are given.\n"
        "The median has the input on the device already. End to end runs from 8-bit\n"
        "pixels in host memory to boxes in host memory, or with --train to the loss. There\n"
        "the batch is the cfg's mini-batch unless --batch is given.\n",
    .examples = "  nn bench yolov4.cfg --batch 32 --format json\n"
                "  nn bench yolov4.cfg --layers --trace trace.json\n",
    .model = {.weights_are_optional = true},
    .shared = TAKES_MODEL | TAKES_OUT | TAKES_RUNTIME | TAKES_CALIBRATE | TAKES_THRESH | TAKES_NMS,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .options = bench_options,
    .own_size = sizeof(BenchOptions),
    .run = run_bench,
};
