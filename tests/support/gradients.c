#include "support/gradients.h"

#include "model/lower.h"
#include "model/network.h"
#include "support/test.h"

enum { CHECKED_VALUES = 10 };

// Its weights are exact in every precision.
static void run_probe(const Step *step) {
    const View *input = &step->inputs[LOSS_INPUT];
    Random random = random_seeded(3);
    double cost = 0;
    for (size_t pixel = 0; pixel < view_pixel_count(input); pixel++) {
        for (int c = 0; c < input->channels; c++) {
            float weight = (float)(random_below(&random, 33) - 16) / 16;
            cost += (double)weight * view_pixel(input, pixel)[c];
            view_pixel(&step->outputs[LOSS_DELTA], pixel)[c] = -weight;
        }
    }
    *view_pixel(&step->outputs[LOSS_COST], 0) = (float)cost;
}

static const Op probe_op = {.name = "probe", .run = run_probe, .is_loss = true};

// Each gradient takes the place of its parameter's moments, where it can be read after the run.
static void keep_gradients(Graph *graph, const ParameterGradient *bucket, int count) {
    Training *training = graph->training;
    for (int i = 0; i < count; i++) {
        graph->storages[bucket[i].gradient.storage].kind = STORAGE_STATE;
        training->parameters[bucket[i].parameter - training->parameters].moments =
            bucket[i].gradient;
    }
}

Program *gradient_program(const Network *network, Device *device, ProgramOptions options) {
    Graph *graph = graph_lower_training(network, options.batch);
    graph->training->use_gradients = keep_gradients;
    bool has_loss = graph->training->costs.channels > 0;
    if (!has_loss)
        graph_add_loss(graph, graph->outputs[0].origin, &probe_op, NULL, graph->outputs[0].tensor);
    Program *program = program_build(graph, device, &options, &failure);
    MUST(program);
    write_seeded_input(program);
    Labels labels = labels_at_random(network, options.batch, random_seeded(LABELS_SEED));
    Progress progress = {random_seeded(5), .iteration = 90, .last_iteration = 100};
    MUST(program_write_labels(program, &labels, &progress, &failure));
    labels_free(&labels);
    return program;
}

static double run_for_cost(Program *program) {
    Tensor tensor = program->graph->training->costs;
    float *costs = scratch((size_t)tensor.channels, sizeof *costs);
    MUST(program_run(program, &failure) && program_read(program, tensor, costs, &failure));
    double cost = 0;
    for (int i = 0; i < tensor.channels; i++)
        cost += costs[i];
    return cost;
}

static Gradients run_for_gradients(Program *program) {
    const Training *training = program->graph->training;
    int count = training->parameter_count;
    Gradients gradients = {run_for_cost(program), scratch((size_t)count, sizeof(Values)), count};
    for (int i = 0; i < count; i++) {
        const TrainedParameter *parameter = &training->parameters[i];
        if (parameter->moments.channels == 0)
            continue;
        size_t size = parameter_size(parameter->parameter);
        gradients.parameters[i] = (Values){scratch(size, sizeof(float)), size};
        MUST(program_read(program, parameter->moments, gradients.parameters[i].values, &failure));
    }
    return gradients;
}

Gradients compute_gradients(const Network *network, Device *device, ProgramOptions options) {
    Program *program = gradient_program(network, device, options);
    Gradients gradients = run_for_gradients(program);
    program_free(program);
    return gradients;
}

// A wide step may cross a kink and a narrow one drowns in rounding, so the best of several counts.
static double numerical_error(Program *program, float *value, double delta) {
    static const float steps[] = {3e-3F, 1e-3F, 1e-2F, 3e-4F, 3e-2F};
    float original = *value;
    double least = INFINITY;
    for (int i = 0; i < COUNT_OF(steps); i++) {
        *value = original + steps[i];
        double above = run_for_cost(program);
        *value = original - steps[i];
        least = fmin(least, fabs((run_for_cost(program) - above) / (2 * steps[i]) - delta));
    }
    *value = original;
    return least;
}

static double length_of(Values values) {
    double squares = 0;
    for (size_t i = 0; i < values.count; i++)
        squares += (double)values.values[i] * values.values[i];
    return sqrt(squares);
}

static void check_parameter(Program *program, const TrainedParameter *parameter, Values gradient) {
    if (gradient.count == 0)
        FAIL_TEST("a parameter of layer %d has no gradient", parameter->origin->index);
    float *values =
        mirror_host(program_mirror(program, parameter->values.storage), ACCESS_UPDATE, &failure);
    MUST(values);
    double typical = length_of(gradient) / sqrt((double)gradient.count);
    Random random = random_seeded(6);
    for (size_t n = 0; n < CHECKED_VALUES && n < gradient.count; n++) {
        size_t i = gradient.count <= CHECKED_VALUES ? n : random_bits(&random) % gradient.count;
        double error = numerical_error(program, &values[i], gradient.values[i]);
        if (!(error <= 0.01 * typical + 1e-3))
            FAIL_TEST("layer %d, parameter of role %d, value %zu: the delta %g is off by %g",
                      parameter->origin->index, parameter->parameter->role, i, gradient.values[i],
                      error);
    }
}

void check_gradients(const char *cfg) {
    Network *network = network_from_text(cfg);
    Program *program = gradient_program(network, plain_device(), (ProgramOptions){.batch = 2});
    const Training *training = program->graph->training;
    Gradients gradients = run_for_gradients(program);
    for (int i = 0; i < gradients.count; i++)
        if (training->parameters[i].learns)
            check_parameter(program, &training->parameters[i], gradients.parameters[i]);
    program_free(program);
    network_free(network);
}

// Batch norm cancels some gradients, and leaves only their rounding errors. Those are measured
// against a share of the longest gradient.
void check_gradients_against_plain(const Network *network, Device *device, ProgramOptions options,
                                   double tolerance) {
    Gradients found = compute_gradients(network, device, options);
    options.compile = (CompileOptions){.unfused = true};
    Gradients expected = compute_gradients(network, plain_device(), options);
    double longest = 0;
    for (int i = 0; i < expected.count; i++)
        longest = fmax(longest, length_of(expected.parameters[i]));
    CHECK(longest > 0);
    CHECK_NEAR(found.cost, expected.cost, tolerance * fmax(fabs(expected.cost), longest));
    for (int i = expected.count - 1; i >= 0; i--) {
        Values difference = found.parameters[i], wanted = expected.parameters[i];
        assert_int_equal(difference.count, wanted.count);
        for (size_t j = 0; j < wanted.count; j++)
            difference.values[j] -= wanted.values[j];
        if (!(length_of(difference) <= tolerance * fmax(length_of(wanted), longest / 20)))
            FAIL_TEST("parameter %d of %d, with %zu values: its gradient of length %g is off by %g",
                      i, expected.count, wanted.count, length_of(wanted), length_of(difference));
    }
}
