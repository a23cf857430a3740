// The fast CPU back end against plain C, with every instruction set that this processor runs.
#include <math.h>
#include <omp.h>

#include "base/random.h"
#include "cpu/device.h"
#include "load/devices.h"
#include "model/compile.h"
#include "model/network.h"
#include "ops/activation.h"
#include "ops/upsample.h"
#include "support/gradients.h"
#include "support/test.h"

static const double TOLERANCE = 2e-5, GRADIENT_TOLERANCE = 2e-4;

static const char *net(int width, int height, int channels) {
    return text_of("[net]\nwidth=%d\nheight=%d\nchannels=%d\n", width, height, channels);
}

static void check_cfg(const char *cfg, ProgramOptions options) {
    Network *network = network_from_text(cfg);
    Values expected = run_plainly(network, options);
    Device *device;
    for (int rank = 0; (device = cpu_device_ranked(rank)); rank++) {
        set_case("%s, batch %d:\n%s", device->description, options.batch, cfg);
        Values outputs = run_network(network, device, options);
        CHECK_ALL_NEAR(outputs.values, expected.values, expected.count, TOLERANCE);
    }
    network_free(network);
}

static int pick(Random *random, const int *choices, int count) {
    return choices[(int)random_uniform(random, 0, (float)count) % count];
}

#define PICK(random, ...)                                                                          \
    pick(random, (const int[]){__VA_ARGS__}, COUNT_OF(((const int[]){__VA_ARGS__})))

static int awkward_channels(Random *random) {
    return PICK(random, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 48, 49, 64, 81);
}

static void check_gradients_of(const char *cfg, int batch) {
    Network *network = network_from_text(cfg);
    Device *device;
    for (int rank = 0; (device = cpu_device_ranked(rank)); rank++) {
        set_case("%s, batch %d:\n%s", device->description, batch, cfg);
        check_gradients_against_plain(network, device, (ProgramOptions){.batch = batch},
                                      GRADIENT_TOLERANCE);
    }
    network_free(network);
}

// The convolution reads a slice, takes in a shortcut, and writes a slice beside another tensor.
static void check_convolution(Random *random, int width, int height, int channels, int filters,
                              const char *keys) {
    bool sliced = PICK(random, 0, 1);
    const char *cfg = text_of(
        "%s[route]\nlayers=-1\ngroups=%d\ngroup_id=%d\n"
        "[convolutional]\nfilters=%d\nbatch_normalize=1\nactivation=%s\n%s",
        text_of("%s[activation]\nactivation=loggy\n", net(width, height, channels * (1 + sliced))),
        1 + sliced, sliced, filters,
        (const char *[]){"leaky", "mish", "silu"}[PICK(random, 0, 1, 2)], keys);
    if (sliced)
        cfg = text_of("%s[route]\nlayers=-2\n[convolutional]\nfilters=%d\nactivation=linear\n%s"
                      "[shortcut]\nfrom=-3\nactivation=leaky\n[route]\nlayers=-1,-4\n",
                      cfg, filters, keys);
    check_cfg(cfg, (ProgramOptions){.batch = PICK(random, 1, 2),
                                    .compile.unfused = PICK(random, 0, 0, 0, 1)});
}

static const char *random_window(Random *random) {
    int stride = PICK(random, 1, 1, 2, 3);
    return text_of("size=%d\nstride_x=%d\nstride_y=%d\ndilation=%d\n%s\n",
                   PICK(random, 1, 2, 3, 3, 3, 5), stride, PICK(random, stride, stride, 1, 2),
                   PICK(random, 1, 1, 1, 2),
                   PICK(random, 0, 1) ? "pad=1" : text_of("padding=%d", PICK(random, 0, 1, 3)));
}

TEST(dense_convolutions_match_plain_c) {
    Random random = random_seeded(1);
    for (int i = 0; i < 80; i++) {
        int width = PICK(&random, 5, 8, 9, 13), height = PICK(&random, 5, 6, 7);
        int channels = awkward_channels(&random), filters = awkward_channels(&random);
        check_convolution(&random, width, height, channels, filters, random_window(&random));
    }
}

TEST(depthwise_convolutions_match_plain_c) {
    Random random = random_seeded(2);
    for (int i = 0; i < 100; i++) {
        int width = PICK(&random, 5, 9, 10, 11, 24, 31), channels = awkward_channels(&random);
        check_convolution(&random, width, 6, channels, channels,
                          text_of("groups=%d\n%s", channels, random_window(&random)));
    }
}

TEST(grouped_convolutions_match_plain_c) {
    Random random = random_seeded(3);
    for (int i = 0; i < 20; i++) {
        int groups = PICK(&random, 2, 3, 8), channels = groups * PICK(&random, 1, 4, 5, 16);
        int filters = groups * PICK(&random, 2, 4, 16);
        check_convolution(&random, 9, 7, channels, filters,
                          text_of("groups=%d\n%s", groups, random_window(&random)));
    }
}

// Long rows are read as bands, the longest in several blocks.
TEST(wide_convolutions_match_plain_c) {
    Random random = random_seeded(8);
    for (int i = 0; i < 30; i++) {
        int groups = PICK(&random, 1, 1, 2), channels = groups * PICK(&random, 1, 3, 8, 17);
        check_convolution(&random, PICK(&random, 40, 57, 420), 6, channels,
                          groups * PICK(&random, 2, 9),
                          text_of("groups=%d\n%s", groups, random_window(&random)));
    }
}

TEST(strided_winograd_convolutions_match_plain_c) {
    Random random = random_seeded(9);
    for (int i = 0; i < 9; i++) {
        int padding = i % 3, width = 8 * PICK(&random, 1, 3, 5) + PICK(&random, 1, 2) - 2 * padding;
        check_convolution(&random, width, PICK(&random, 3, 12), PICK(&random, 32, 48),
                          PICK(&random, 16, 80),
                          text_of("size=3\nstride=2\npadding=%d\n", padding));
    }
}

TEST(winograd_convolutions_match_plain_c) {
    Random random = random_seeded(4);
    for (int i = 0; i < 12; i++) {
        int channels = PICK(&random, 16, 17, 40), filters = awkward_channels(&random);
        check_convolution(&random, 13 + i % 4, 11 + i / 4, channels, filters,
                          text_of("size=3\npadding=%d\n", i % 3));
    }
    // Too many weights to keep transformed.
    check_convolution(&random, 13, 10, 81, 113, "size=3\npad=1\n");
    check_convolution(&random, 33, 31, 64, 96, "size=3\npad=1\n");
}

static bool is_chained(const Node *node) {
    return node->is_chained;
}

static bool upsamples(const Node *node) {
    return node->op == &upsample_op;
}

static int count_nodes(const char *cfg, bool (*counts)(const Node *)) {
    Network *network = network_from_text(cfg);
    Graph *graph = compiled_graph(network, &cpu_device()->target, (CompileOptions){0});
    int count = 0;
    for (int i = 0; i < graph->node_count; i++)
        count += counts(&graph->nodes[i]);
    graph_free(graph);
    network_free(network);
    return count;
}

TEST(chained_convolutions_match_plain_c) {
#define WIDE(activation) "[conv]\nfilters=70\nactivation=" activation "\n"
#define DEPTHWISE(keys) "[conv]\nfilters=70\ngroups=70\npad=1\nactivation=relu6\n" keys "\n"
#define NARROW "[conv]\nfilters=5\nactivation=linear\n"
    static const struct {
        const char *layers;
        int chained;
    } cases[] = {
        {"[activation]\n" WIDE("mish") DEPTHWISE("size=3") NARROW "[shortcut]\nfrom=0\n[avgpool]\n",
         2},
        {"[activation]\n" WIDE("relu") DEPTHWISE("size=5") NARROW "[maxpool]\n", 2},
        {WIDE("silu") DEPTHWISE("size=3\nstride=2") NARROW, 1},
        {WIDE("relu") DEPTHWISE("size=2\nstride=3") NARROW, 1},
        {WIDE("relu") DEPTHWISE("size=3") NARROW "[route]\nlayers=-1,0\n", 1},
        {WIDE("relu") DEPTHWISE("size=3") WIDE("leaky") DEPTHWISE("size=4") NARROW, 3},
        {WIDE("relu") "[conv]\nfilters=5\n[route]\nlayers=0\n" WIDE("relu")
             DEPTHWISE("size=3") "[shortcut]\nfrom=0\n" NARROW,
         1},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *cfg = text_of("%s%s", net(47, 41, 5), cases[i].layers);
        set_case("%s", cfg);
        assert_int_equal(count_nodes(cfg, is_chained), cases[i].chained);
        check_cfg(cfg, (ProgramOptions){.batch = 1 + i % 2});
    }
}

// The last convolution adds a residual of half its size, alone and at the end of a chain.
TEST(folded_upsampling_matches_plain_c) {
    for (int chained = 0; chained < 2; chained++) {
        const char *cfg = text_of(
            "%s[conv]\nfilters=70\n[conv]\nfilters=9\nstride=2\n[upsample]\n[route]\nlayers=0\n%s"
            "[route]\nlayers=2,-1\n" WIDE("silu"),
            net(46, 42, 5), chained ? DEPTHWISE("size=3") : WIDE("relu"));
        assert_int_equal(count_nodes(cfg, upsamples), 0);
        assert_int_equal(count_nodes(cfg, is_chained), chained);
        check_cfg(cfg, (ProgramOptions){.batch = 2});
    }
}

// The convolution under test reads a slice, and its gradient is a slice too.
TEST(convolution_gradients_match_plain_c) {
    Random random = random_seeded(8);
    for (int i = 0; i < 40; i++) {
        int channels = awkward_channels(&random), filters = awkward_channels(&random), groups = 1;
        if (i % 4 == 1)
            groups = filters = channels;
        else if (i % 4 == 2)
            groups = 2, channels *= 2, filters *= 2;
        const char *window = i % 4 == 3 ? "size=3\npad=1\n" : random_window(&random);
        const char *convolution = text_of("[conv]\nfilters=%d\ngroups=%d\nactivation=linear\n%s",
                                          filters, groups, window);
        check_gradients_of(
            text_of("%s[conv]\nfilters=%d\nactivation=tanh\n"
                    "[route]\nlayers=0\ngroups=2\n%s"
                    "[route]\nlayers=0\ngroups=2\ngroup_id=1\n%s[route]\nlayers=2,4\n",
                    net(13 + i % 3, 11, 3), 2 * channels, convolution, convolution),
            1 + i % 3);
    }
}

TEST(strided_pointwise_gradients_match_plain_c_at_any_width) {
    const int widths[] = {1, 3, 7, 8, 15, 16, 17};
    for (int i = 0; i < COUNT_OF(widths); i++)
        check_gradients_of(text_of("%s[conv]\nfilters=%d\n[conv]\nfilters=16\nstride=2\n",
                                   net(12, 16, 3), widths[i]),
                           3);
}

// The picture has more than one chunk of pixels.
TEST(batch_norm_gradients_match_plain_c) {
    Random random = random_seeded(9);
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        const char *name = activation_names[activation];
        const char *layer =
            text_of("[conv]\nfilters=%d\nactivation=%.*s\n", awkward_channels(&random) % 32 + 1,
                    (int)strcspn(name, "|"), name);
        check_gradients_of(
            text_of("%s%s%sbatch_normalize=1\n[shortcut]\nfrom=-2\n", net(25, 22, 3), layer, layer),
            2);
    }
}

TEST(connected_layers_match_plain_c) {
    for (int batch = 1; batch <= 3; batch++)
        check_cfg(text_of("%s[connected]\noutput=33\nactivation=tanh\n[connected]\noutput=5\n",
                          net(5, 4, 7)),
                  (ProgramOptions){.batch = batch});
}

TEST(pools_match_plain_c) {
    Random random = random_seeded(5);
    for (int i = 0; i < 30; i++) {
        const char *input = net(7 + i % 3, 6, awkward_channels(&random));
        check_cfg(text_of("%s[maxpool]\nsize=%d\nstride=%d\n%s", input, 1 + i % 9,
                          PICK(&random, 1, 2, 3), i % 2 ? "[avgpool]\n" : ""),
                  (ProgramOptions){.batch = 2});
    }
}

TEST(random_networks_match_plain_c) {
    for (int seed = 0; seed < 30; seed++)
        check_cfg(random_cfg((uint64_t)seed, 14), (ProgramOptions){.batch = 1 + seed % 3});
}

static Values run_on(const Network *network, Device *device, int batch, const float *input) {
    Program *program =
        program_compile(network, device, &(ProgramOptions){.batch = batch}, &failure);
    MUST(program);
    MUST(program_write(program, program->graph->input, input, &failure));
    MUST(program_run(program, &failure));
    Values outputs = read_outputs(program);
    program_free(program);
    return outputs;
}

TEST(activations_match_value_by_value) {
    float input[601] = {0, -1e30F, 1e30F, -200, 200, -88.5F, 88.5F, 1e-30F, -1e-30F};
    for (int i = 9; i < COUNT_OF(input); i++)
        input[i] = 0.0837F * (float)(i - 300);
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        const char *name = activation_names[activation];
        Network *network =
            network_from_text(text_of("%s[activation]\nactivation=%.*s\n",
                                      net(1, 1, COUNT_OF(input)), (int)strcspn(name, "|"), name));
        Device *device;
        for (int rank = 0; (device = cpu_device_ranked(rank)); rank++) {
            Values outputs = run_on(network, device, 1, input);
            for (int i = 0; i < COUNT_OF(input); i++) {
                set_case("%s of %g, on %s", name, input[i], device->description);
                float expected = activate(activation, input[i]);
                CHECK_NEAR(outputs.values[i], expected, 1e-6 * fmax(1, fabsf(expected)));
            }
        }
        network_free(network);
    }
}

// Winograd may spread a NaN further than plain C does.
static void check_nans_survive(const char *layers) {
    enum { SIDE = 20, CHANNELS = 18 };
    float *input = scratch((size_t)SIDE * SIDE * CHANNELS, sizeof *input);
    input[(7 * SIDE + 9) * CHANNELS + 2] = input[(12 * SIDE + 4) * CHANNELS + 17] = NAN;
    Network *network = network_from_text(text_of("%s%s", net(SIDE, SIDE, CHANNELS), layers));
    Values expected = run_on(network, plain_device(), 1, input);
    Device *device;
    for (int rank = 0; (device = cpu_device_ranked(rank)); rank++) {
        set_case("%s:\n%s", device->description, layers);
        Values outputs = run_on(network, device, 1, input);
        int nans = 0;
        for (size_t i = 0; i < expected.count; i++) {
            CHECK(!isnan(expected.values[i]) || isnan(outputs.values[i]));
            nans += isnan(expected.values[i]) != 0;
        }
        CHECK(nans > 0);
    }
    network_free(network);
}

TEST(a_nan_survives_every_kernel) {
    static const char *const windows[] = {"size=1", "size=3", "size=3\ngroups=18", "groups=2"};
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        const char *name = activation_names[activation];
        for (int i = 0; i < COUNT_OF(windows); i++)
            check_nans_survive(text_of("[convolutional]\nfilters=18\npad=1\n%s\nactivation=%.*s\n",
                                       windows[i], (int)strcspn(name, "|"), name));
    }
    check_nans_survive("[maxpool]\nsize=5\n");
    check_nans_survive("[maxpool]\nsize=2\nstride=2\n");
    check_nans_survive("[avgpool]\n");
}

TEST(threads_and_batch_change_no_bit) {
    enum { SIDE = 24, VALUES = SIDE * SIDE * 3, BATCH = 3 };
    Network *network = network_from_text(
        text_of("%s[conv]\nfilters=40\nsize=3\npad=1\nactivation=leaky\n"
                "[conv]\nfilters=72\nsize=3\npad=1\nactivation=swish\n"
                "[conv]\nfilters=72\ngroups=72\nsize=3\nstride=2\npad=1\nactivation=relu\n"
                "[maxpool]\nstride=3\n[conv]\nfilters=255\nactivation=linear\n",
                net(SIDE, SIDE, 3)));
    float *input = scratch((size_t)BATCH * VALUES, sizeof *input);
    Random random = random_seeded(6);
    for (int i = 0; i < BATCH * VALUES; i++)
        input[i] = random_uniform(&random, 0, 1);
    int usual_threads = omp_get_max_threads();
    Values alone = run_on(network, cpu_device(), 1, input + VALUES), together[7];
    for (int i = 0; i < COUNT_OF(together); i++) {
        omp_set_num_threads(i + 1);
        together[i] = run_on(network, cpu_device(), BATCH, input);
    }
    omp_set_num_threads(usual_threads);
    for (int i = 0; i < COUNT_OF(together); i++)
        CHECK_ALL_NEAR(together[i].values + alone.count, alone.values, alone.count, 0);
    network_free(network);
}
