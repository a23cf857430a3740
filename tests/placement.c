// Any layer on any device, in any precision.
#include <string.h>

#include "load/devices.h"
#include "model/network.h"
#include "ops/activation.h"
#include "ops/layers.h"
#include "ops/maxpool.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/gradients.h"
#include "support/records.h"

enum { RANDOM_LAYERS = 8 };

static const char *any_of(Random *random, const char *const *texts, int count) {
    return texts[random_below(random, count)];
}

#define ANY_OF(random, ...)                                                                        \
    any_of(random, (const char *const[]){__VA_ARGS__},                                             \
           COUNT_OF(((const char *const[]){__VA_ARGS__})))

static const char *random_tail(Random *random) {
    const char *middle =
        ANY_OF(random, "", "[local_response_norm]\nalpha=1\n", "[local_avgpool]\nsize=2\n",
               "[shortcut]\nfrom=-2\nweights_type=per_channel\n", "[dropout]\n", "[batchnorm]\n");
    return text_of("%s%s", middle,
                   ANY_OF(random, "", "[connected]\noutput=11\nactivation=tanh\n",
                          "[avgpool]\n[connected]\noutput=6\nactivation=linear\n[softmax]\n"));
}

// A random graph whose layers each draw a device and, unless `in_fp32`, a precision.
static const char *placed_cfg(uint64_t seed, bool in_fp32) {
    Random random = random_seeded(seed);
    char *rest = text_of("%s%s", random_cfg(seed, RANDOM_LAYERS), random_tail(&random));
    const char *cfg = "";
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *device = "", *precision = "";
        if (*line == '[' && *cfg) {
            device = ANY_OF(&random, "", "device=cpu\n", "device=gpu:0\n");
            precision =
                ANY_OF(&random, "", "precision=fp32\n", "precision=fp16\n", "precision=bf16\n");
        }
        cfg = text_of("%s%s\n%s%s", cfg, line, device, in_fp32 ? "" : precision);
    }
    return cfg;
}

// Rounding moves values across the kinks of relu, and makes ties in a wide maxpool, which changes
// gradients by far more than it does outputs: about one seed in a hundred passes the tolerance only
// in fp32. So the fp32 runs are the sharp test of the copies.
static void check_placement(Device *device, uint64_t seed, bool in_fp32) {
    const char *cfg = placed_cfg(seed, in_fp32);
    set_case("seed %d:\n%s", (int)seed, cfg);
    Network *network = network_from_text(cfg);
    ProgramOptions options = {.compile.precision = in_fp32 ? PRECISION_FP32 : PRECISION_FP16,
                              .batch = 3};
    check_against_plain(network, device, options, in_fp32 ? 2e-4 : 0.04);
    check_gradients_against_plain(network, device, options, in_fp32 ? 2e-3 : 0.25);
    network_free(network);
}

TEST(random_devices_give_the_outputs_and_gradients_of_the_cpu) {
    for (uint64_t seed = 0; seed < 30; seed++)
        check_placement(&fake_device(seed)->device, seed, true);
}

TEST(random_precisions_give_the_outputs_and_gradients_of_the_cpu) {
    for (uint64_t seed = 0; seed < 30; seed++)
        check_placement(&fake_device(seed)->device, seed, false);
}

TEST(gpu_and_cpu_at_random_give_the_outputs_and_gradients_of_the_cpu) {
    for (uint64_t seed = 0; seed < 30; seed++)
        check_placement(test_gpu(), seed, true);
}

TEST(gpu_precisions_at_random_give_the_outputs_and_gradients_of_the_cpu) {
    for (uint64_t seed = 0; seed < 30; seed++)
        check_placement(test_gpu(), seed, false);
}

static Network *small_network(const char *layers) {
    return network_from_text(cfg_text((Shape){8, 4, 4}, layers));
}

TEST(a_tensor_is_copied_once_for_each_place_however_many_layers_read_it) {
#define READER(key) "[route]\nlayers=0\n[sam]\nfrom=-2\n" key "\n"
    Network *network = small_network("[maxpool]\n" READER("device=cpu") READER("device=cpu") READER(
        "precision=bf16") READER("precision=bf16") READER("device=cpu"));
    Graph *graph = compiled_graph(network, &fake_device(1)->device.target,
                                  (CompileOptions){.precision = PRECISION_FP16});
    int copies = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        copies += node->op == &copy_op && same_tensor(node->inputs[0], graph->nodes[0].outputs[0]);
    assert_int_equal(copies, 2);
    graph_free(graph);
    network_free(network);
}

static bool runs_all_but_maxpool(const Graph *graph, const Node *node) {
    (void)graph;
    return node->op != &maxpool_op;
}

TEST(a_layer_without_a_kernel_runs_on_the_cpu_and_the_user_is_told_once) {
    Network *network = small_network("[conv]\n[maxpool]\nsize=2\n[conv]\n[maxpool]\nsize=3\n");
    Device *device = &fake_device(1)->device;
    device->target.runs = runs_all_but_maxpool;
    for (int batch = 1; batch <= 2; batch++) // as when training compiles each size
        check_against_plain(network, device, (ProgramOptions){.batch = batch}, 0.01);
    CHECK_CONTAINS(messages(), "test.cfg:6: maxpool has no GPU kernel and runs on the CPU");
    assert_int_equal(occurrences(messages(), "\n"), 1);
    network_free(network);
}

TEST(a_card_without_a_precision_drops_to_fp32_with_one_warning) {
    Network *network = small_network("[conv]\nprecision=bf16\n[conv]\n");
    Device *device = &fake_device(1)->device;
    device->target.has_bf16 = false;
    for (int batch = 1; batch <= 2; batch++)
        check_against_plain(network, device,
                            (ProgramOptions){.compile.precision = PRECISION_BF16, .batch = batch},
                            1e-5);
    assert_int_equal(occurrences(messages(), "does not compute in bf16; using fp32"), 1);
    network_free(network);
}

TEST(the_cpu_runs_a_network_that_was_written_for_gpus) {
    Network *network = small_network("[conv]\ndevice=gpu:3\nprecision=fp16\nstream=2\n[maxpool]\n");
    check_against_plain(network, cpu_device(), (ProgramOptions){.batch = 1}, 1e-5);
    assert_string_equal(messages(), "");
    network_free(network);
}

// Layer 1 overflows fp16, and an activation or a pool might swallow that before the head.
static const char *overflowing_cfg(const char *activation) {
    const char *layer = text_of("[conv]\nfilters=32\nsize=3\npad=1\nactivation=%s\n", activation);
    return cfg_text(
        (Shape){3, 16, 16},
        text_of("[conv]\nfilters=32\nactivation=linear\n[upsample]\nstride=1\nscale=1e7\n"
                "%s[maxpool]\nsize=2\nstride=2\n%s[conv]\nfilters=6\n"
                "[yolo]\nclasses=1\nanchors=4,4\nnew_coords=1\n",
                layer, layer));
}

static void check_overflows_reach_the_head(Device *device) {
    for (int i = 0; activation_names[i]; i++) {
        const char *name = activation_names[i];
        set_case("%s", name);
        Network *network =
            network_from_text(overflowing_cfg(text_of("%.*s", (int)strcspn(name, "|"), name)));
        Values head = run_network(
            network, device, (ProgramOptions){.compile.precision = PRECISION_FP16, .batch = 1});
        for (size_t j = 0; j < head.count; j++)
            CHECK(isnan(head.values[j]));
        network_free(network);
    }
}

TEST(no_activation_hides_an_overflow) {
    check_overflows_reach_the_head(&fake_device(1)->device);
}

TEST(gpu_reports_an_overflow_and_its_way_out_works) {
    check_overflows_reach_the_head(test_gpu());
    write_text("test.cfg", overflowing_cfg("relu6"));
    CHECK_STATUS(NN("export", "test.cfg", "--weights=test.weights"), 0);
#define DETECT "detect", "test.cfg", "test.weights", write_spot_picture("a.png", 0), "--device=gpu"
    CHECK_CONTAINS(CHECK_STATUS(NN(DETECT), 1).err, "overflowed half precision");
    CHECK_STATUS(NN(DETECT, "--precision=bf16"), 0);
}
