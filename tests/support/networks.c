#include "support/networks.h"

#include "model/compile.h"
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

Graph *compiled_graph(const Network *network, const Target *target, CompileOptions options) {
    Graph *graph = graph_lower(network, 1, NULL, 0);
    MUST(graph_compile(graph, target, &options, &failure));
    return graph;
}

static size_t value_count(const Graph *graph, Tensor tensor) {
    return shape_size(tensor_shape(graph, tensor)) * graph->storages[tensor.storage].batch;
}

void write_seeded_input(Program *program) {
    size_t count = value_count(program->graph, program->graph->input);
    float *values = scratch(count, sizeof *values);
    Random random = random_seeded(2);
    for (size_t i = 0; i < count; i++)
        values[i] = random_uniform(&random, 0, 1);
    MUST(program_write(program, program->graph->input, values, &failure));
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
