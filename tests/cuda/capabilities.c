// The kernels that each generation of cards gets.
#include "convolution/kernel.h"
#include "model/lower.h"
#include "model/network.h"
#include "support/networks.h"
#include "support/stock.h"
#include "support/test.h"

// From NVIDIA's documents, and not from the table that is under test.
static const struct {
    int architecture, multiprocessors, shared_kib;
    unsigned lacks;
    const char *wide_layer; // the start of the name of the kernel for a large 3x3 convolution
} cards[] = {
    {61, 28, 48, ~0U, "fp32 tiles"},
    {70, 80, 96, ~(unsigned)FEATURE_FP16, "direct"},
    {75, 40, 64, ~(unsigned)(FEATURE_FP16 | FEATURE_MMA), "mma"},
    {80, 108, 163, FEATURE_DEPENDENT_LAUNCH | FEATURE_WGMMA, "mma"},
    {86, 82, 99, FEATURE_DEPENDENT_LAUNCH | FEATURE_WGMMA, "mma"},
    {87, 16, 163, FEATURE_DEPENDENT_LAUNCH | FEATURE_WGMMA, "mma"},
    {89, 128, 99, FEATURE_DEPENDENT_LAUNCH | FEATURE_WGMMA, "mma"},
    {90, 132, 227, 0, ""}, // wgmma's, unless the build has CUDA 11
    {120, 170, 99, FEATURE_WGMMA, "mma"},
};

#define LAYER(keys) "[convolutional]\nbatch_normalize=1\npad=1\nactivation=swish\n" keys "\n"

// clang-format off
static const char network_text[] =
    "[net]\nwidth=128\nheight=96\nchannels=3\n"
    LAYER("filters=16\nsize=3\nstride=2")
    LAYER("filters=32\nsize=3\nstride=2")
    LAYER("filters=32") "[route]\nlayers=-2\n" LAYER("filters=32")
    LAYER("filters=8\nsize=3") LAYER("filters=32\nsize=3") "[shortcut]\nfrom=-3\n"
    "[route]\nlayers=-1,-6\n"
    LAYER("filters=64\ngroups=64\nsize=5")
    LAYER("filters=64\ngroups=4\nsize=3")
    "[maxpool]\nsize=2\nstride=2\n"
    LAYER("filters=256")
    LAYER("filters=256\nsize=3");
// clang-format on

static Capabilities capabilities_at(int card) {
    return capabilities_of(cards[card].architecture, cards[card].architecture,
                           cards[card].multiprocessors);
}

// Choosing reads no memory, so any aligned address will do.
static CandidateList candidates_of(const Graph *graph, const Node *node, const Capabilities *card) {
    static _Alignas(256) char memory[1 << 16];
    View *views = scratch((size_t)node_tensor_count(node), sizeof *views);
    for (int i = 0; i < node_tensor_count(node); i++)
        views[i] = tensor_view(graph, *node_tensor(node, i), memory);
    Step step = {.node = node,
                 .settings = node->settings,
                 .inputs = views,
                 .outputs = views + node->input_count};
    Convolution convolution = convolution_of(&step);
    return list_candidates(&convolution, card);
}

// Returns the name of the likeliest.
static const char *check_candidates(CandidateList list, int card) {
    CHECK(list.count > 0);
    for (const Candidate *at = list.items; at < list.items + list.count; at++)
        if (at->needs & cards[card].lacks || at->shared_bytes > cards[card].shared_kib << 10)
            FAIL_TEST("the card cannot launch %s", at->name);
    const char *name = text_of("%s", list.items[0].name);
    free(list.items);
    return name;
}

static void check_kernels_of_each_card(Precision precision) {
    Network *network = network_from_text(network_text);
    set_int8_ranges(network, 1);
    for (int card = 0; card < COUNT_OF(cards); card++) {
        set_case("sm_%d", cards[card].architecture);
        Capabilities capabilities = capabilities_at(card);
        CHECK(!(capabilities.features & cards[card].lacks));
        Target target = gpu_target(0, &capabilities);
        Graph *graph = graph_lower(network, 32, NULL, 0);
        MUST(graph_compile(graph, &target, &(CompileOptions){.precision = precision}, &failure));
        bool has_int8 = precision == PRECISION_INT8 && !(cards[card].lacks & FEATURE_MMA);
        CHECK((graph->nodes[graph->node_count - 1].precision == PRECISION_INT8) == has_int8);
        const char *name = NULL, *line = text_of("sm_%d:", cards[card].architecture);
        for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
            CHECK(!node->on_host);
            if (node->op != &fused_convolution_op)
                continue;
            name = check_candidates(candidates_of(graph, node, &capabilities), card);
            line = text_of("%s %d %.*s;", line, node->origin->index, (int)strcspn(name, ","), name);
        }
        print_message("%s\n", line);
        CHECK(name && strncmp(name, cards[card].wide_layer, strlen(cards[card].wide_layer)) == 0);
        graph_free(graph);
    }
    network_free(network);
}

TEST(every_layer_gets_a_kernel_that_its_card_can_launch) {
    check_kernels_of_each_card(PRECISION_AUTO);
}

TEST(every_layer_gets_a_kernel_that_its_card_can_launch_in_int8) {
    check_kernels_of_each_card(PRECISION_INT8);
}

// Returns how many convolutions read int8. Only the fast epilogue handles it, in whole vectors.
static int check_int8_nodes(const Graph *graph, const Capabilities *card) {
    int count = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool has_int8 = false;
        for (int i = 0; i < node_tensor_count(node); i++) {
            Tensor tensor = *node_tensor(node, i);
            const Storage *storage = &graph->storages[tensor.storage];
            has_int8 |= storage->type == VALUE_INT8;
            CHECK(storage->type != VALUE_INT8 ||
                  (tensor_is_aligned(tensor, 16) && storage->pitch % 16 == 0 && !storage->on_host));
        }
        if (!has_int8 || node->op != &fused_convolution_op)
            continue;
        const FusedConvolution *fused = node->settings;
        CHECK(has_fast_activations(fused->activation, fused->final_activation));
        CandidateList list = candidates_of(graph, node, card);
        CHECK(list.count > 0);
        free(list.items);
        count += node->precision == PRECISION_INT8;
    }
    return count;
}

// sm_75 has the least shared memory of the cards with int8.
TEST(the_stock_cfgs_get_kernels_in_int8) {
    const char **paths = stock_cfgs(true);
    Capabilities card = capabilities_of(75, 75, 40);
    Target target = gpu_target(0, &card);
    int count = 0;
    for (int i = 0; i < RUNNABLE_STOCK_CFGS; i++) {
        set_case("%s", paths[i]);
        Network *network = network_load(paths[i], NULL, 0, &failure);
        MUST(network);
        for (int layer = 0; layer < network->layer_count; layer++)
            network->origins[layer].int8_range = (Interval){-1, 1};
        Graph *graph =
            compiled_graph(network, &target, (CompileOptions){.precision = PRECISION_INT8});
        count += check_int8_nodes(graph, &card);
        graph_free(graph);
        network_free(network);
    }
    CHECK(count > 2000);
}

// The GPU stands in for each card, as far as it has the features and the shared memory.
TEST(gpu_agrees_with_plain_c_with_the_kernels_of_each_card) {
    Gpu *gpu = gpu_of(test_gpu());
    Network *network = network_from_text(network_text);
    ProgramOptions options = {.batch = 3, .tuning = TUNING_NONE};
    Values expected = run_plainly(network, options);
    set_int8_ranges(network, options.batch);
    ProgramOptions in_int8 = options;
    in_int8.compile.precision = PRECISION_INT8;
    double tolerance_in_int8 = int8_tolerance(network, options.batch, expected);
    Target own_target = gpu->device.target;
    gpu_use_kernels(gpu, options.kernels);
    for (int card = 0; card < COUNT_OF(cards); card++) {
        set_case("sm_%d", cards[card].architecture);
        Capabilities capabilities = capabilities_at(card);
        capabilities.features &= gpu->hardware.features;
        capabilities.block_shared_bytes =
            min_int(capabilities.block_shared_bytes, gpu->hardware.block_shared_bytes);
        gpu_use_capabilities(gpu, capabilities);
        gpu->device.target = gpu_target(own_target.index, &capabilities);
        Values outputs = run_network(network, &gpu->device, options);
        Values int8_outputs = run_network(network, &gpu->device, in_int8);
        gpu_use_capabilities(gpu, gpu->hardware);
        gpu->device.target = own_target;
        CHECK_NEAR(relative_error(outputs, expected), 0, 4 * precision_tolerance(PRECISION_FP16));
        CHECK_NEAR(relative_error(int8_outputs, expected), 0, tolerance_in_int8);
    }
    network_free(network);
}
