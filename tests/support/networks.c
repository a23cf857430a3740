#include "support/networks.h"

#include "load/seeded_weights.h"
#include "model/compile.h"
#include "model/int8_ranges.h"
#include "model/lower.h"
#include "model/network.h"
#include "model/weights.h"
#include "support/test.h"

Network *network_from_file(const char *path) {
    Network *network = network_load(path, NULL, 0, &failure);
    MUST(network);
    MUST(weights_randomize(network, 1, &failure));
    return network;
}

Network *network_from_text(const char *cfg) {
    return network_from_file(write_text("test.cfg", cfg));
}

void seed_deep_network(Network *network) {
    MUST(weights_randomize(network, 1, &failure) && weights_balance(network, false, &failure));
}

Graph *compiled_graph(const Network *network, const Target *target, CompileOptions options) {
    Graph *graph = graph_lower(network, 1, NULL, 0);
    MUST(graph_compile(graph, target, &options, &failure));
    return graph;
}

static size_t value_count(const Graph *graph, Tensor tensor) {
    return shape_size(tensor_shape(graph, tensor)) * graph->storages[tensor.storage].batch;
}

static void write_input(Program *program, bool has_wrong_row) {
    size_t count = value_count(program->graph, program->graph->input);
    float *values = scratch(count, sizeof *values);
    Random random = random_seeded(2);
    for (size_t i = 0; i < count; i++)
        values[i] = random_uniform(&random, 0, 1);
    Shape shape = tensor_shape(program->graph, program->graph->input);
    size_t row_size = (size_t)shape.width * shape.channels;
    float *row = values + shape.height / 2 * row_size;
    if (has_wrong_row) // black, since other noise would vanish in a global average
        memset(row, 0, sizeof *row * row_size);
    MUST(program_write(program, program->graph->input, values, &failure));
}

void write_seeded_input(Program *program) {
    write_input(program, false);
}

Values read_outputs(Program *program) {
    const Graph *graph = program->graph;
    Values outputs = {0};
    for (int i = 0; i < graph->output_count; i++)
        outputs.count += value_count(graph, graph->outputs[i].tensor);
    float *next = outputs.values = scratch(outputs.count, sizeof(float));
    for (int i = 0; i < graph->output_count; i++) {
        MUST(program_read(program, graph->outputs[i].tensor, next, &failure));
        next += value_count(graph, graph->outputs[i].tensor);
    }
    return outputs;
}

Values run_network(const Network *network, Device *device, ProgramOptions options) {
    Program *program = program_compile(network, device, &options, &failure);
    MUST(program);
    write_seeded_input(program);
    MUST(program_run(program, &failure));
    Values outputs = read_outputs(program);
    program_free(program);
    return outputs;
}

void set_int8_ranges(Network *network, int batch) {
    ProgramOptions options = {.compile.stores_inputs = true, .batch = batch};
    Program *program = program_compile(network, plain_device(), &options, &failure);
    MUST(program);
    write_seeded_input(program);
    for (int i = 0; i < program->graph->node_count; i++) {
        const Step *step = &program->steps[i];
        const View *input = step->inputs;
        Interval range = {0};
        for (size_t pixel = 0; pixel < view_pixel_count(input); pixel++)
            for (int c = 0; c < input->channels; c++)
                range = (Interval){fminf(range.low, view_pixel(input, pixel)[c]),
                                   fmaxf(range.high, view_pixel(input, pixel)[c])};
        range.low = fminf(range.low, -range.high / 3);
        if (can_round_operands(program->graph, step->node))
            network_set_int8_range(network, step->node->origin->index, range);
        MUST(program_launch_step(program, i, 0, &failure));
    }
    program_free(program);
}

double int8_tolerance(const Network *network, int batch, Values expected) {
    ProgramOptions options = {.compile.precision = PRECISION_INT8, .batch = batch};
    double error = relative_error(run_network(network, plain_device(), options), expected);
    CHECK(error < 0.05);
    return 2 * error + network_tolerance(PRECISION_FP16);
}

Comparison compare_network(const Network *network, Device *device, ProgramOptions options,
                           Values expected) {
    Program *program = program_compile(network, device, &options, &failure);
    MUST(program);
    double errors[2];
    for (int has_wrong_row = 0; has_wrong_row < 2; has_wrong_row++) {
        write_input(program, has_wrong_row);
        MUST(program_run(program, &failure));
        Values outputs = read_outputs(program);
        CHECK(outputs.count <= expected.count);
        errors[has_wrong_row] = relative_error(outputs, (Values){expected.values, outputs.count});
    }
    program_free(program);
    return (Comparison){errors[0], errors[1]};
}

bool comparison_holds(Comparison comparison, double tolerance) {
    return comparison.error <= tolerance && comparison.error < comparison.wrong_row_error / 4;
}

void check_comparison(Comparison comparison, double tolerance) {
    if (!comparison_holds(comparison, tolerance))
        FAIL_TEST("it is off by %g where %g is allowed, and by %g with a wrong input row",
                  comparison.error, tolerance, comparison.wrong_row_error);
}

Values run_plainly(const Network *network, ProgramOptions options) {
    options.compile = (CompileOptions){.unfused = true};
    return run_network(network, plain_device(), options);
}

void check_against_plain(const Network *network, Device *device, ProgramOptions options,
                         double tolerance) {
    Values expected = run_plainly(network, options),
           outputs = run_network(network, device, options);
    assert_int_equal(outputs.count, expected.count);
    CHECK_ALL_NEAR(outputs.values, expected.values, expected.count, tolerance);
}

double relative_error(Values values, Values expected) {
    assert_int_equal(values.count, expected.count);
    double largest = 0, worst = 0;
    for (size_t i = 0; i < expected.count; i++) {
        double difference = fabs((double)values.values[i] - expected.values[i]);
        if (isnan(difference))
            return NAN;
        largest = fmax(largest, fabsf(expected.values[i]));
        worst = fmax(worst, difference);
    }
    return worst / largest;
}

double precision_tolerance(Precision precision) {
    return precision == PRECISION_BF16 ? 0.02 : precision == PRECISION_FP32 ? 5e-5 : 0.003;
}

double network_tolerance(Precision precision) {
    return 4 * precision_tolerance(precision);
}
