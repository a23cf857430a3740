// Streams, waits and the memory plan.
#include "model/lower.h"
#include "model/network.h"
#include "ops/layers.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/plan_checker.h"
#include "support/test.h"

#define NET "[net]\nwidth=8\nheight=8\nchannels=3\n"

static Tensor any_slice(const Graph *graph, Random *random) {
    int recent = min_int(graph->storage_count, random_below(random, 4) ? 6 : INT_MAX);
    int storage = graph->storage_count - 1 - random_below(random, recent);
    int channels = graph->storages[storage].shape.channels;
    if (random_below(random, 2))
        return (Tensor){storage, 0, channels};
    int first = random_below(random, channels);
    return (Tensor){storage, first, 1 + random_below(random, channels - first)};
}

// Wilder than a cfg gives: nodes have several outputs, and overwrite slices that others have read.
static Graph *random_graph(const Network *network, int seed, int nodes) {
    Random random = random_seeded(seed);
    Graph *graph = graph_for_network(network, 1);
    for (int i = nodes; i > 0; i--) {
        Node *node = graph_add_node(graph, network->origins, &copy_op, NULL);
        for (int j = random_below(&random, 4); j > 0; j--)
            node_add_input(node, any_slice(graph, &random));
        for (int j = random_below(&random, 4) ? 1 : 2; j > 0; j--) {
            Shape shape = {1 + random_below(&random, 8), 1 << random_below(&random, 10), 64};
            node_add_output(node, random_below(&random, 5) ? graph_add_tensor(graph, shape)
                                                           : any_slice(graph, &random));
        }
        graph->storages[node->outputs[0].storage].on_host = random_below(&random, 10) == 0;
    }
    graph_schedule(graph, seed % 2 ? STREAMS_AUTO : 1 + random_below(&random, MAX_STREAMS));
    graph_plan_memory(graph);
    return graph;
}

static Graph *for_gpu(const Network *network, int streams) {
    return compiled_graph(network, &fake_device(0)->device.target,
                          (CompileOptions){.streams = streams});
}

static int count_waits(const Graph *graph) {
    int waits = 0;
    for (int i = 0; i < graph->node_count; i++)
        waits += graph->nodes[i].wait_count;
    return waits;
}

// One is long enough for its memory to be planned in stretches.
TEST(random_graphs_have_ordered_edges_no_spare_waits_and_no_shared_live_bytes) {
    Network *network = network_from_text(NET "[dropout]\n");
    for (int seed = 0; seed < 1000; seed++) {
        set_case("seed %d", seed);
        Graph *graph = random_graph(network, seed, seed == 1 ? 2500 : 5 + seed % 50);
        check_plan(graph);
        graph_free(graph);
    }
    network_free(network);
}

TEST(removing_any_wait_leaves_an_edge_unordered) {
    Network *network = network_from_text(NET "[dropout]\n");
    int removed = 0;
    for (int seed = 0; seed < 100; seed++) {
        Graph *graph = random_graph(network, seed, 30);
        for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
            Node intact = *node;
            for (int i = 0; i < intact.wait_count; i++, removed++) {
                set_case("seed %d, node %td, wait %d", seed, node - graph->nodes, i);
                node->waits[i] = node->waits[--node->wait_count];
                CHECK(find_unordered_edge(graph));
                *node = intact;
            }
        }
        graph_free(graph);
    }
    CHECK(removed > 500);
    network_free(network);
}

#define BRANCHES(first, second, join)                                                              \
    NET "[conv]\nfilters=8\n"                                                                      \
        "[conv]\nfilters=8\nsize=3\npad=1\n" first "[route]\nlayers=0\n"                           \
        "[conv]\nfilters=8\n" second "[route]\nlayers=1,3\n" join "[conv]\nfilters=4\n"

TEST(the_checker_sees_a_spare_wait_and_shared_bytes) {
    Network *network = network_from_text(BRANCHES("", "", ""));
    Graph *graph = for_gpu(network, STREAMS_AUTO);
    check_plan(graph);
    Node *last = &graph->nodes[graph->node_count - 1];
    last->waits[last->wait_count++] = 0;
    CHECK(find_redundant_wait(graph));
    for (int i = 0; i < graph->storage_count; i++)
        graph->storages[i].offset = 0;
    CHECK(find_shared_live_bytes(graph));
    graph_free(graph);
    network_free(network);
}

TEST(random_cfgs_get_sound_plans_whatever_their_stream_keys) {
    for (int seed = 0; seed < 100; seed++) {
        set_case("seed %d", seed);
        Network *network =
            network_load(write_text("a.cfg", random_cfg(seed, 40)), NULL, 0, &failure);
        MUST(network);
        Random random = random_seeded(seed);
        for (int i = 0; seed % 2 && i < network->layer_count; i++) {
            network->layers[i].common.stream = max_int(random_below(&random, 12) - 8, -1);
            network->layers[i].common.wait_stream = max_int(random_below(&random, 12) - 8, -1);
        }
        Graph *graph = for_gpu(network, seed % 5 ? STREAMS_AUTO : 2);
        check_plan(graph);
        assert_in_range(graph->stream_count, 1, seed % 5 ? MAX_STREAMS : 2);
        graph_free(graph);
        network_free(network);
    }
}

TEST(a_chain_takes_one_stream_and_two_tensors_of_memory) {
    const char *cfg = NET;
    for (int i = 0; i < 10; i++)
        cfg = text_of("%s[conv]\nfilters=16\n", cfg);
    Network *network = network_from_text(cfg);
    Graph *graph = for_gpu(network, STREAMS_AUTO);
    CHECK(graph->stream_count == 1 && count_waits(graph) == 0);
    assert_int_equal(graph->arena_bytes[ARENA_DEVICE], 2 * 8 * 8 * 16 * 2);
    graph_free(graph);
    network_free(network);
}

// Gives each node's stream, and after it the nodes that it waits for, as in "0 1<0".
static const char *plan_of(const char *cfg, int streams) {
    Network *network = network_from_text(cfg);
    Graph *graph = for_gpu(network, streams);
    check_plan(graph);
    const char *plan = "";
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        plan = text_of("%s%s%d", plan, *plan ? " " : "", node->stream);
        for (int i = 0; i < node->wait_count; i++)
            plan = text_of("%s<%d", plan, node->waits[i]);
    }
    graph_free(graph);
    network_free(network);
    return plan;
}

TEST(branches_fork_and_join_with_one_wait_each) {
    assert_string_equal(plan_of(BRANCHES("", "", ""), STREAMS_AUTO), "0 0 1<0 0<2");
    assert_string_equal(plan_of(BRANCHES("", "", ""), 1), "0 0 0 0");
    assert_string_equal(plan_of(BRANCHES("", "", ""), STREAMS_CFG), "0 0 0 0");
    assert_string_equal(messages(), "");
}

TEST(stream_keys_are_honoured) {
    const char *cfg = BRANCHES("stream=3\nwait_stream=0\n", "stream=0\n", "wait_stream=3\n");
    assert_string_equal(plan_of(cfg, STREAMS_AUTO), "0 3<0 0 0<1");
    assert_string_equal(plan_of(cfg, 2), "0 1<0 0 0<1");
    assert_string_equal(plan_of(cfg, 1), "0 0 0 0");
    assert_string_equal(messages(), "");
}

TEST(a_wait_that_no_edge_needs_is_honoured_too) {
    const char *cfg = BRANCHES("", "stream=1\nwait_stream=0\n", "");
    assert_string_equal(plan_of(cfg, STREAMS_CFG), "0 0 1<1 1");
    assert_string_equal(messages(), "");
}

TEST(a_forgotten_wait_is_added_with_a_warning) {
    const char *cfg = BRANCHES("stream=3\nwait_stream=0\n", "stream=0\n", "");
    assert_string_equal(plan_of(cfg, STREAMS_AUTO), "0 3<0 0 0<1");
    assert_string_equal(messages(),
                        "test.cfg:20: layer 5 on stream 0 needs layer 1 from stream 3, and nothing "
                        "waits for it; nn adds the wait (write wait_stream=3)\n");
}
