#include "support/cases.h"

#include <string.h>

#include "base/file.h"
#include "model/compile.h"
#include "model/network.h"
#include "model/weights.h"

Values counting(size_t count) {
    Values values = {scratch(count, sizeof(float)), count};
    for (size_t i = 0; i < count; i++)
        values.values[i] = (float)i;
    return values;
}

const char *cfg_text(Shape input, const char *layers) {
    return text_of("[net]\nwidth=%d\nheight=%d\nchannels=%d\n%s\n", input.width, input.height,
                   input.channels, layers);
}

static float *transposed(Values values, size_t rows) {
    float *result = scratch(values.count, sizeof *result);
    size_t columns = values.count / rows;
    for (size_t i = 0; i < values.count; i++)
        result[i % columns * rows + i / columns] = values.values[i];
    return result;
}

static void load_weights(Network *network, Values weights) {
    const int32_t header[] = {0, 2, 5, 0, 0};
    size_t size = sizeof header + weights.count * sizeof(float);
    char *bytes = memcpy(scratch(size, 1), header, sizeof header);
    if (weights.count)
        memcpy(bytes + sizeof header, weights.values, size - sizeof header);
    MUST(file_write("test.weights", bytes, size, &failure));
    MUST(weights_load(network, "test.weights", &failure));
}

void check_case(Case worked) {
    set_case("%s", worked.layers);
    Network *network = network_from_text(cfg_text(worked.shape, worked.layers));
    load_weights(network, worked.weights);
    int last = network->layer_count - 1;
    Shape shape = network_shape(network, last);
    assert_int_equal(worked.input.count, shape_size(worked.shape));
    assert_int_equal(worked.output.count, shape_size(shape));

    ProgramOptions options = {.batch = 1, .kept_layers = &last, .kept_count = 1};
    Program *program = program_compile(network, plain_device(), &options, &failure);
    MUST(program);
    const Graph *graph = program->graph;
    float *output = scratch(worked.output.count, sizeof *output);
    MUST(program_write(program, graph->input, transposed(worked.input, worked.shape.channels),
                       &failure));
    MUST(program_run(program, &failure));
    MUST(program_read(program, graph->outputs[graph->output_count - 1].tensor, output, &failure));
    program_free(program);
    network_free(network);
    CHECK_ALL_NEAR(output, transposed(worked.output, shape.channels), worked.output.count, 1e-5);
}
