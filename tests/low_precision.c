// bf16 and int8 on the CPU: plain C by hand, then every microkernel that this processor runs.
#include <omp.h>

#include "calibrate/histogram.h"
#include "cpu/device.h"
#include "model/compile.h"
#include "model/network.h"
#include "support/cases.h"

static const Precision precisions[] = {PRECISION_BF16, PRECISION_INT8};

// A processor without bf16 would use fp32, and leave the emulated kernel untested.
static Device *rounding_cpu(int rank) {
    Device *device = cpu_device_ranked(rank);
    if (device)
        device->target.rounds_to_bf16 = true;
    return device;
}

static Values run_on(const Network *network, Device *device, Precision precision, int batch,
                     const float *input) {
    ProgramOptions options = {.compile.precision = precision, .batch = batch};
    Program *program = program_compile(network, device, &options, &failure);
    MUST(program);
    int rounding = 0;
    for (int i = 0; i < program->graph->node_count; i++)
        rounding += program->graph->nodes[i].precision == precision;
    CHECK(rounding > 0);
    MUST(program_write(program, program->graph->input, input, &failure));
    MUST(program_run(program, &failure));
    Values outputs = read_outputs(program);
    program_free(program);
    return outputs;
}

// One filter over 32 channels, of which the first four count.
static void check_by_hand(Precision precision, Values weights, Values inputs, float expected) {
    Network *network = network_from_text(
        cfg_text((Shape){32, 1, 1}, "[conv]\nactivation=linear\nint8_range=-2.5,125\n"));
    float input[32] = {0};
    memset(network->parameter_values, 0, sizeof(float) * network_parameter_size(network));
    memcpy(network->layers[0].parameters[1].values, weights.values, sizeof(float) * weights.count);
    memcpy(input, inputs.values, sizeof(float) * inputs.count);
    Device *device = plain_device();
    for (int rank = 0; device; device = rounding_cpu(rank++)) {
        set_case("%s", device->description);
        CHECK_NEAR(run_on(network, device, precision, 1, input).values[0], expected, 1e-4);
    }
    network_free(network);
}

// Inputs go in steps of 0.5 from -2.5 to 125, and weights in steps of 2.
TEST(int8_rounds_to_even_and_saturates) {
    check_by_hand(PRECISION_INT8, VALUES(254, 2.9F, -5.1F, 4), VALUES(0.3F, 1.25F, -9, 900),
                  254 * 0.5F + 2 * 1 + -6 * -2.5F + 4 * 125);
}

// vpmaddubsw would saturate here.
TEST(int8_sums_the_largest_products_exactly) {
    check_by_hand(PRECISION_INT8, VALUES(254, 254, -254, -254), VALUES(125, 125, 125, 124.5F), 127);
}

// From 256 on, bf16 has only even numbers.
TEST(bf16_rounds_both_operands_to_even) {
    check_by_hand(PRECISION_BF16, VALUES(1, 2, 257.5F), VALUES(257, 259, -1), 256 + 2 * 260 - 258);
}

static float *seeded_input(const Network *network, int batch) {
    size_t count = shape_size(network->input) * batch;
    float *input = scratch(count, sizeof *input);
    Random random = random_seeded(3);
    for (size_t i = 0; i < count; i++)
        input[i] = random_uniform(&random, -0.5F, 1.1F);
    return input;
}

// Every convolution reads the input itself, so both sides round the same numbers.
static void check_against_plain_c(Shape shape, const char *layers, int batch) {
    Network *network = network_from_text(cfg_text(shape, layers));
    const float *input = seeded_input(network, batch);
    Values exact = run_on(network, plain_device(), PRECISION_FP32, batch, input);
    for (int i = 0; i < COUNT_OF(precisions); i++) {
        Values expected = run_on(network, plain_device(), precisions[i], batch, input);
        CHECK(relative_error(expected, exact) > 1e-4);
        Device *device;
        for (int rank = 0; (device = rounding_cpu(rank)); rank++) {
            set_case("%s, %s, batch %d:\n%s", device->description, precision_names[precisions[i]],
                     batch, cfg_text(shape, layers));
            Values outputs = run_on(network, device, precisions[i], batch, input);
            CHECK_ALL_NEAR(outputs.values, expected.values, expected.count, 2e-5);
        }
    }
    network_free(network);
}

#define PICK(random, ...)                                                                          \
    ((const int[]){__VA_ARGS__})[random_below(random, COUNT_OF(((const int[]){__VA_ARGS__})))]

static const char *random_convolution(Random *random, int size) {
    int stride = PICK(random, 1, 1, 2, 3), filters = PICK(random, 1, 7, 16, 17, 33, 48, 64, 81);
    int stride_y = PICK(random, stride, stride, 1, 2),
        padding = PICK(random, size / 2, size / 2, 0, 3);
    const char *activation = (const char *[]){"leaky", "mish", "silu"}[random_below(random, 3)];
    return text_of("[conv]\nfilters=%d\nsize=%d\nstride_x=%d\nstride_y=%d\npadding=%d\n"
                   "batch_normalize=1\nactivation=%s\nint8_range=-0.4,1\n",
                   filters, size, stride, stride_y, padding, activation);
}

// In every other case it reads a slice, takes in a shortcut, and writes beside another tensor.
TEST(convolutions_match_plain_c) {
    Random random = random_seeded(1);
    for (int i = 0; i < 48; i++) {
        int size = PICK(&random, 1, 1, 2, 3, 3, 5);
        Shape shape = {.channels =
                           size == 1 ? PICK(&random, 32, 33, 67) : PICK(&random, 8, 9, 16, 18, 35)};
        shape.height = PICK(&random, 5, 6, 7);
        shape.width = PICK(&random, 5, 8, 13);
        const char *layers = random_convolution(&random, size);
        if (i % 2) {
            shape.channels *= 2;
            layers = text_of(
                "[empty]\n[route]\nlayers=0\ngroups=2\n%s[route]\nlayers=0\ngroups=2\n"
                "group_id=1\n%s[shortcut]\nfrom=2\nactivation=leaky\n[route]\nlayers=-1,2\n",
                layers, layers);
        }
        check_against_plain_c(shape, layers, 1 + i % 3 / 2);
    }
}

// Its pixels are taken as one row, and so must the shortcut's be.
TEST(a_pointwise_convolution_takes_in_a_shortcut) {
    check_against_plain_c((Shape){32, 4, 6},
                          "[empty]\n[conv]\nfilters=32\nint8_range=-1,1\n[shortcut]\nfrom=0\n", 2);
}

TEST(pictures_of_many_blocks_match_plain_c) {
    const char *const windows[] = {"size=1", "size=3", "size=3\nstride=2"};
    for (int i = 0; i < COUNT_OF(windows); i++)
        check_against_plain_c(
            (Shape){130, 33, 31},
            text_of("[conv]\nfilters=5\npad=1\nint8_range=-1,1\n%s\n", windows[i]), 1);
}

TEST(threads_and_batch_change_no_bit) {
    Network *network = network_from_text(
        cfg_text((Shape){24, 9, 11}, "[conv]\nfilters=200\nsize=3\npad=1\nint8_range=-1,1\n"
                                     "[conv]\nfilters=40\nint8_range=0,1\n"));
    const float *input = seeded_input(network, 3);
    for (int i = 0; i < COUNT_OF(precisions); i++) {
        omp_set_num_threads(1);
        Values alone = run_on(network, rounding_cpu(0), precisions[i], 1, input);
        for (int threads = 2; threads < 8; threads++) {
            omp_set_num_threads(threads);
            Values batch = run_on(network, rounding_cpu(0), precisions[i], 1 + threads % 3, input);
            CHECK_ALL_NEAR(batch.values, alone.values, alone.count, 0);
        }
    }
    network_free(network);
}

TEST(a_nan_survives_bf16) {
    Network *network = network_from_text(cfg_text((Shape){32, 1, 1}, "[conv]\n"));
    Device *device;
    for (int rank = 0; (device = rounding_cpu(rank)); rank++)
        CHECK(
            isnan(run_on(network, device, PRECISION_BF16, 1, (float[32]){[31] = -NAN}).values[0]));
    network_free(network);
}

static const char *precisions_of(const char *layers, const Target *target, Precision precision) {
    Network *network = network_from_text(cfg_text((Shape){32, 8, 8}, layers));
    Graph *graph = compiled_graph(network, target, (CompileOptions){.precision = precision});
    const char *names = "";
    for (int i = 0; i < graph->node_count; i++)
        names = text_of("%s%s ", names, precision_names[graph->nodes[i].precision]);
    graph_free(graph);
    network_free(network);
    return names;
}

#define CALIBRATED "[conv]\nfilters=32\nint8_range=0,1\n"

TEST(keys_and_shapes_decide_which_layers_round) {
    const char *layers = CALIBRATED "[conv]\nfilters=32\n" CALIBRATED "precision=fp32\n" CALIBRATED
                                    "groups=32\nsize=7\npad=1\n";
    const Target *cpu = &plain_device()->target;
    assert_string_equal(precisions_of(layers, cpu, PRECISION_INT8), "int8 fp32 fp32 fp32 ");
    assert_string_equal(precisions_of(layers, cpu, PRECISION_BF16), "bf16 bf16 fp32 fp32 ");
    assert_string_equal(precisions_of(layers, cpu, PRECISION_AUTO), "fp32 fp32 fp32 fp32 ");
    layers = CALIBRATED "groups=32\n[conv]\nfilters=16\nint8_range=0,1\n";
    assert_string_equal(precisions_of(layers, cpu, PRECISION_INT8), "fp32 fp32 ");
    assert_string_equal(messages(), "");
}

TEST(a_precision_that_a_device_lacks_is_named_with_its_substitute) {
    Target gpu = TYPICAL_GPU_TARGET;
    assert_string_equal(precisions_of(CALIBRATED, &gpu, PRECISION_INT8), "fp16 ");
    CHECK_CONTAINS(messages(), "this GPU does not compute in int8; using fp16");
    Target cpu = CPU_TARGET;
    cpu.rounds_to_bf16 = false;
    assert_string_equal(precisions_of(CALIBRATED, &cpu, PRECISION_BF16), "fp32 ");
    CHECK_CONTAINS(messages(), "the CPU does not compute in bf16; using fp32");
}

static Interval best_range(Values values, int repeats) {
    Histogram *histogram = scratch(1, sizeof *histogram);
    for (int i = 0; i < repeats; i++)
        histogram_add(histogram, &(View){values.values + (i > 0), VALUE_FP32, 1, 1, 1,
                                         (int)values.count - (i > 0), (int)values.count});
    CHECK(histogram_is_finite(histogram));
    return histogram_best_range(histogram);
}

// The first value comes once, and the others every time.
TEST(a_range_takes_in_the_values_and_clips_only_a_rare_outlier) {
    Interval range = best_range(VALUES(6, -0.25F, 0, 3), 100);
    CHECK(range.low <= -0.25F && range.low > -0.26F && range.high >= 6 && range.high < 6.2F);
    Values many = counting(20000);
    many.values[0] = 1e6F;
    range = best_range(many, 1000);
    CHECK(range.low == 0 && range.high > 20000 && range.high < 8e5F);
    CHECK(!interval_is_set(best_range(VALUES(0, -0.F), 1)));
}
