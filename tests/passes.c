// What the passes make of a network, and that they change no result.
#include "model/compile.h"
#include "model/network.h"
#include "ops/convolutional.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/test.h"

#define NET "[net]\nwidth=6\nheight=5\nchannels=3\n"
#define CONV(filters) "[conv]\nfilters=" #filters "\nbatch_normalize=1\nactivation=leaky\n"

TEST(random_graphs_give_the_same_outputs_compiled) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        set_case("seed %d:\n%s", (int)seed, random_cfg(seed, 20));
        Network *network = network_from_text(random_cfg(seed, 20));
        check_against_plain(network, plain_device(), (ProgramOptions){.batch = 2}, 1e-5);
        network_free(network);
    }
}

// Gives the nodes that a GPU runs, each with its layers, as in "fused convolution 1-2, copy 3".
static const char *nodes_of(const char *cfg, ProgramOptions options) {
    Network *network = network_from_text(cfg);
    Device *device = &fake_device(1)->device;
    options.batch = 2;
    check_against_plain(network, device, options, 5e-3);
    Program *program = program_compile(network, device, &options, &failure);
    MUST(program);
    const char *text = "";
    for (int i = 0; i < program->graph->node_count; i++) {
        const Node *node = &program->graph->nodes[i];
        const char *name = node->op == &fused_convolution_op ? "conv" : node->op->name;
        text = text_of("%s%s%s %d", text, i ? ", " : "", name, node->origin->index);
        if (node->last_layer != node->origin->index)
            text = text_of("%s-%d", text, node->last_layer);
    }
    program_free(program);
    network_free(network);
    return text;
}

#define CHECK_NODES(cfg, expected) assert_string_equal(nodes_of(cfg, (ProgramOptions){0}), expected)

TEST(a_convolution_takes_in_batch_norm_activation_and_shortcut) {
    CHECK_NODES(NET CONV(8) CONV(8) "[shortcut]\nfrom=0\nactivation=mish\n", "conv 0, conv 1-2");
    CHECK_NODES(NET CONV(8) CONV(8) "[route]\nlayers=0\n[shortcut]\nfrom=1\n", "conv 0, conv 1-3");
}

TEST(a_shortcut_stays_apart_where_fusing_would_be_wrong) {
    CHECK_NODES(NET CONV(16) CONV(8) "[shortcut]\nfrom=0\n", "conv 0, conv 1, add 2");
    CHECK_NODES(NET CONV(8) "[shortcut]\nfrom=0\n", "conv 0, add 1");
    CHECK_NODES(NET CONV(8) CONV(8) "[shortcut]\nfrom=0\n[route]\nlayers=1,2\n",
                "conv 0, conv 1, add 2");
    CHECK_NODES(NET CONV(8) CONV(8) "stream=0\n[route]\nlayers=1\nstream=1\n[shortcut]\nfrom=0\n",
                "conv 0, conv 1, add 3");
}

TEST(a_kept_layer_is_not_fused_away) {
    ProgramOptions options = {.kept_layers = (const int[]){1}, .kept_count = 1};
    assert_string_equal(nodes_of(NET CONV(8) CONV(8) "[shortcut]\nfrom=0\n", options),
                        "conv 0, conv 1, add 2");
}

TEST(an_activation_across_channels_stays_a_node) {
    CHECK_NODES(NET "[conv]\nfilters=8\nactivation=normalize_channels_softmax\n",
                "conv 0, activation 0");
}

TEST(layers_that_no_output_needs_are_dropped) {
    CHECK_NODES(NET CONV(8) CONV(8) "[maxpool]\n[route]\nlayers=0\n" CONV(8), "conv 0, conv 4");
}

#define SIBLINGS(first, second)                                                                    \
    NET CONV(8) first "[route]\nlayers=0\n" second "[route]\nlayers=1,3\n" CONV(8)

TEST(two_like_convolutions_of_one_tensor_merge) {
    CHECK_NODES(SIBLINGS(CONV(32), CONV(64)), "conv 0, conv 1-3, conv 5");
    CHECK_NODES(SIBLINGS(CONV(32), CONV(20)), "conv 0, conv 1, conv 3, copy 4, conv 5");
    CHECK_NODES(SIBLINGS(CONV(32), CONV(32) "size=3\npad=1\n"), "conv 0, conv 1, conv 3, conv 5");
    CHECK_NODES(SIBLINGS(CONV(32), "[conv]\nfilters=32\n"), "conv 0, conv 1, conv 3, conv 5");
}

#define PYRAMID(upsample, joined, rest)                                                            \
    "[net]\nwidth=6\nheight=4\nchannels=3\n" CONV(8) CONV(16) "stride=2\n[upsample]\n" upsample    \
                                                              "[route]\nlayers=" joined "\n" rest

TEST(a_pointwise_convolution_moves_ahead_of_upsampling) {
    CHECK_NODES(PYRAMID("", "2,0", CONV(20)), "conv 0, conv 1, conv 2, conv 4");
    CHECK_NODES(
        PYRAMID("", "0,2", CONV(8) "[route]\nlayers=3\n" CONV(16) "[route]\nlayers=4,6\n" CONV(8)),
        "conv 0, conv 1, conv 2, conv 4-6, conv 8");
    CHECK_NODES(PYRAMID("scale=2\n", "2,0", CONV(8)), "conv 0, conv 1, upsample 2, conv 4");
    CHECK_NODES(PYRAMID("", "2,0", CONV(8) "size=3\npad=1\n"),
                "conv 0, conv 1, upsample 2, conv 4");
}

TEST(producers_write_straight_into_nested_concatenations) {
    CHECK_NODES(NET CONV(8)
                    CONV(16) "[route]\nlayers=0,1\n[maxpool]\n[route]\nlayers=3,2\n" CONV(8),
                "conv 0, conv 1, maxpool 3, conv 5");
}

TEST(a_copy_stays_where_a_tensor_cannot_move) {
    CHECK_NODES(NET CONV(8) "[route]\nlayers=0,0\n" CONV(8), "conv 0, copy 1, conv 2");
    CHECK_NODES(NET CONV(8) CONV(5) "[route]\nlayers=0,1\n" CONV(8),
                "conv 0, conv 1, copy 2, conv 3");
    CHECK_NODES(NET CONV(8) CONV(8) "[route]\nlayers=0,1\ngroups=2\ngroup_id=1\n" CONV(8),
                "conv 0, conv 1, copy 2, copy 2, conv 3");
}
