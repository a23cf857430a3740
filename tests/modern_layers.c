// Attention, transposed convolution and the blocks of YOLOv8 and later: cases worked by hand, and
// every fast path against plain C.
#include "cpu/device.h"
#include "model/compile.h"
#include "model/network.h"
#include "ops/layers.h"
#include "ops/maxpool.h"
#include "support/cases.h"
#include "support/fake_device.h"

// Channels are q0 q1 k0 k1 v0 v1. Head 0 weighs the two pixels 1:3 and then 1:9; head 1, evenly.
TEST(attention_takes_queries_then_keys_then_values) {
    check_case((Case){{6, 1, 2},
                      "[attention]\nheads=2",
                      .input = VALUES(1, 2, 0, 0, 0, logf(3), 5, 7, 0, 20, 2, 4),
                      .output = VALUES(15, 18, 3, 3)});
}

// Four query channels give a scale of 1/2, so the first pixel weighs its area 1:3.
TEST(attention_is_scaled_and_stays_within_its_area) {
    Values input = {scratch(36, sizeof(float)), 36};
    input.values[0] = 2;
    input.values[17] = logf(3);
    memcpy(input.values + 32, (float[]){4, 8, 100, 200}, 4 * sizeof(float));
    check_case((Case){{9, 2, 2},
                      "[attention]\nkey_channels=4\nareas=2",
                      .input = input,
                      .output = VALUES(7, 6, 150, 150)});
}

TEST(deconvolution_spreads_each_pixel_and_adds_overlaps) {
    check_case((Case){{1, 1, 2},
                      "[deconvolutional]\nactivation=relu",
                      .weights = VALUES(0.5F, 1, 2, 3, -4),
                      .input = VALUES(1, 10),
                      .output = VALUES(1.5F, 2.5F, 10.5F, 20.5F, 3.5F, 0, 30.5F, 0)});
    check_case((Case){{1, 1, 2},
                      "[deconv]\nsize=3\npadding=1",
                      .weights = VALUES(0.5F, 1, 2, 3, 4, 5, 6, 7, 8, 9),
                      .input = VALUES(1, 10),
                      .output = VALUES(5.5F, 46.5F, 50.5F)});
}

TEST(faults_get_their_line_and_cure) {
    static const char *const cases[][2] = {
        {"[attention]\nheads=5", ":6: heads=5 must divide the input's 12 channels"},
        {"[attention]\nheads=3", ":5: a head's 4 channels are not three equal parts"},
        {"[attention]\nkey_channels=6", "use 5 or fewer"},
        {"[attention]\nareas=4", ":6: areas=4 must divide the 3x3 pixels"},
        {"[deconv]\npadding=3", ":5: [deconv] leaves no pixels"},
        {"[deconv]\nsize=1024\nfilters=2", ":7: size * size * filters is 2097152, over the limit"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i][0]);
        const char *path = write_text("a.cfg", cfg_text((Shape){12, 3, 3}, cases[i][0]));
        CHECK(!network_load(path, NULL, 0, &failure));
        CHECK_CONTAINS(failure.message, cases[i][1]);
    }
}

#define LINEAR(filters) "[conv]\nfilters=" #filters "\nactivation=linear\n"
#define SILU(filters) "[conv]\nfilters=" #filters "\nactivation=silu\n"
#define POOL "[maxpool]\nsize=5\nstride=1\n"
#define SPPF(filters) SILU(filters) POOL POOL POOL "[route]\nlayers=-4,-3,-2,-1\n" LINEAR(8)
// clang-format off
#define C2F \
    SILU(32) "name=in\n" \
    "[route]\nlayers=in[16:32]\n" SILU(16) "[shortcut]\nfrom=-2\n" \
    "[route]\nlayers=in[0:16],in[16:32],-1\n" LINEAR(8)
#define C2PSA \
    SILU(128) "name=in\n" \
    "[route]\nname=b\nlayers=in[64:128]\n" LINEAR(128) "name=qkv\n" \
    "[attention]\nname=attended\nkey_channels=32\n" \
    "[route]\nlayers=qkv[64:128]\n" LINEAR(64) "groups=64\nsize=3\npad=1\n" \
    "[shortcut]\nfrom=attended\n" LINEAR(64) "[shortcut]\nfrom=b\n" \
    "[route]\nlayers=in[0:64],-1\n" LINEAR(8)
// clang-format on

static const char *const blocks[] = {
    LINEAR(256) "[attention]\nheads=2\nkey_channels=32\n",
    LINEAR(192) "[attention]\nheads=2\nareas=3\n",
    LINEAR(288) "[attention]\nheads=2\nkey_channels=36\n",
    LINEAR(39) "[attention]\nheads=3\nkey_channels=4\nscale=1\n",
    LINEAR(48) "[route]\nlayers=-1[3:39]\n[attention]\nheads=2\nareas=5\n",
    LINEAR(270) "[attention]\nkey_channels=70\n",
    LINEAR(16) "[deconv]\nfilters=32\nactivation=silu\n",
    LINEAR(9) "[deconv]\nfilters=5\nsize=3\nstride=3\npadding=1\n",
    LINEAR(9) "[deconv]\nfilters=16\nsize=4\npadding=1\nactivation=hard_swish\n",
    LINEAR(9) "[deconv]\nfilters=11\nsize=1\nactivation=gelu_erf\n",
    LINEAR(24) "[local_avgpool]\nsize=2\nstride=1\npadding=0\n",
    SPPF(16),
    SPPF(5),
    C2F,
    C2PSA};

static Network *network_with(const char *block) {
    return network_from_text(
        cfg_text((Shape){3, 9, 15}, text_of(SILU(8) "size=3\npad=1\n%s", block)));
}

TEST(the_fast_cpu_agrees_with_plain_c) {
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        Network *network = network_with(blocks[i]);
        Device *device;
        for (int rank = 0; (device = cpu_device_ranked(rank)); rank++) {
            set_case("%s, on %s", blocks[i], device->description);
            check_against_plain(network, device, (ProgramOptions){.batch = 2}, 2e-5);
        }
        network_free(network);
    }
}

TEST(gpu_agrees_with_plain_c) {
    static const Precision precisions[] = {PRECISION_FP32, PRECISION_FP16, PRECISION_BF16};
    Device *gpu = test_gpu();
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        Network *network = network_with(blocks[i]);
        for (int j = 0; j < COUNT_OF(precisions); j++) {
            set_case("%s, in %s", blocks[i], precision_names[precisions[j]]);
            check_against_plain(network, gpu,
                                (ProgramOptions){.compile.precision = precisions[j], .batch = 3},
                                4 * precision_tolerance(precisions[j]));
        }
        network_free(network);
    }
    CHECK(!strstr(messages(), "has no GPU kernel"));
}

TEST(on_a_gpu_the_blocks_have_no_copy_or_sum_and_one_pool) {
    static const struct {
        const char *block;
        int nodes;
    } cases[] = {{SPPF(16), 4}, {C2F, 4}, {C2PSA, 7}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i].block);
        Network *network = network_with(cases[i].block);
        Device *device = &fake_device(1)->device;
        check_against_plain(network, device, (ProgramOptions){.batch = 2}, 1e-2);
        Graph *graph = compiled_graph(network, &device->target, (CompileOptions){0});
        assert_int_equal(graph->node_count, cases[i].nodes);
        graph_free(graph);
        network_free(network);
    }
}
