// Which convolutions a GPU may run together with the 1x1 after them.
#include "model/network.h"
#include "support/cases.h"
#include "support/networks.h"
#include "support/test.h"

static bool share_memory(const Graph *graph, Tensor a, Tensor b) {
    const Storage *first = &graph->storages[a.storage], *second = &graph->storages[b.storage];
    return first->kind == STORAGE_TRANSIENT && second->kind == STORAGE_TRANSIENT &&
           first->offset < second->offset + storage_bytes(second) &&
           second->offset < first->offset + storage_bytes(first);
}

// A character for each node: '>' if it may run the next, '+' if it must store its own output too.
static const char *pairs_of(const char *layers) {
    Network *network = network_from_text(cfg_text((Shape){64, 8, 8}, layers));
    Target gpu = TYPICAL_GPU_TARGET;
    gpu.pairs_convolutions = true;
    Graph *graph = compiled_graph(network, &gpu, (CompileOptions){0});
    const char *text = "";
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        text = text_of("%s%c", text, !node->may_run_next ? '.' : node->feeds_only_next ? '>' : '+');
        CHECK(!node->may_run_next || !share_memory(graph, node->inputs[0], node[1].outputs[0]));
    }
    graph_free(graph);
    network_free(network);
    return text;
}

#define POOL "[maxpool]\nsize=1\nstride=1\n"
#define LAYER(filters, size) "[conv]\npad=1\nfilters=" #filters "\nsize=" #size "\n"

TEST(a_1x1_convolution_pairs_with_one_of_a_tiles_width) {
    assert_string_equal(pairs_of(POOL LAYER(64, 3) LAYER(64, 1) POOL), ".>..");
    assert_string_equal(pairs_of(POOL LAYER(128, 3) LAYER(64, 1) "[route]\nlayers=1,2\n"), ".+.");
    assert_string_equal(pairs_of(POOL LAYER(64, 1) LAYER(64, 1) LAYER(64, 1)), ".>..");
    assert_string_equal(pairs_of(POOL LAYER(64, 1) LAYER(64, 3)), "...");
    assert_string_equal(pairs_of(POOL LAYER(96, 3) LAYER(64, 1)), "...");
    assert_string_equal(pairs_of(POOL LAYER(64, 3) LAYER(64, 1) "[shortcut]\nfrom=0\n"), "...");
}

TEST(the_first_two_convolutions_pair_with_no_other) {
    assert_string_equal(pairs_of(LAYER(64, 3) LAYER(64, 1) LAYER(64, 1) LAYER(64, 1)), "..>.");
}

TEST(the_pools_of_spp_become_one_node) {
    const char *pool = "[maxpool]\nstride=1\nsize=", *again = "[route]\nlayers=0\n";
    assert_string_equal(pairs_of(text_of(LAYER(8, 1) "%s5\n%s%s9\n%s%s13\n[route]\nlayers=5,3,1\n",
                                         pool, again, pool, again, pool)),
                        "..");
    assert_string_equal(
        pairs_of(text_of(LAYER(8, 1) "%s5\n%s%s7\n[route]\nlayers=3,1\n", pool, again, pool)),
        "...");
}
