// Which tensors a GPU stores in int8, and with which ranges.
#include "model/network.h"
#include "ops/convolutional.h"
#include "support/cases.h"
#include "support/networks.h"
#include "support/test.h"

static bool is_dense(const Graph *graph, const Node *convolution) {
    (void)graph;
    return ((const FusedConvolution *)convolution->settings)->window.groups == 1;
}

static Target int8_gpu(void) {
    Target gpu = TYPICAL_GPU_TARGET;
    gpu.takes_int8 = is_dense;
    return gpu;
}

// An int8 tensor shows as the top of its range, and any other as "h".
static const char *describe_tensor(const Graph *graph, Tensor tensor, Quantiser quantiser) {
    return graph->storages[tensor.storage].type == VALUE_INT8
               ? text_of("%.3g", quantiser.scale * (float)(255 - quantiser.zero_point))
               : "h";
}

// Each convolution as "input+residual>output,output".
static const char *convolutions_of(const char *layers) {
    Network *network = network_from_text(cfg_text((Shape){32, 8, 8}, layers));
    Target gpu = int8_gpu();
    Graph *graph = compiled_graph(network, &gpu, (CompileOptions){.precision = PRECISION_INT8});
    const char *text = "";
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op != &fused_convolution_op)
            continue;
        const Int8Tensors *int8 = ((const FusedConvolution *)node->settings)->int8;
        text = text_of("%s%s%s", text, *text ? " " : "",
                       describe_tensor(graph, node->inputs[CONVOLUTION_INPUT], int8->input));
        if (has_residual(node))
            text =
                text_of("%s+%s", text,
                        describe_tensor(graph, node->inputs[CONVOLUTION_RESIDUAL], int8->residual));
        for (int i = 0; i < node->output_count; i++)
            text = text_of("%s%c%s", text, i ? ',' : '>',
                           describe_tensor(graph, node->outputs[i], int8->outputs[i]));
    }
    graph_free(graph);
    network_free(network);
    return text;
}

#define READS(top) "[conv]\nfilters=32\nactivation=leaky\nint8_range=0," #top "\n"
#define ROUTE(layers) "[route]\nlayers=" layers "\n"

TEST(a_tensor_has_the_range_of_its_reader) {
    assert_string_equal(convolutions_of(READS(1) READS(2) READS(3)), "h>2 2>3 3>h");
    assert_string_equal(
        convolutions_of(READS(1) "[maxpool]\nsize=2\nstride=2\n[upsample]\n" READS(2)), "h>2 2>h");
}

TEST(the_parts_of_a_concatenation_share_the_widest_range) {
    assert_string_equal(convolutions_of(READS(1) READS(7) ROUTE("0,1") READS(3)), "h>7 7>7 7>h");
}

TEST(merged_siblings_keep_their_own_ranges) {
    assert_string_equal(convolutions_of(READS(1) ROUTE("0") READS(2) ROUTE("0") READS(2) READS(4)
                                            ROUTE("2") READS(5) ROUTE("5,7") READS(6)),
                        "h>2 2>5,4 4>6 5>6 6>h");
}

TEST(a_tensor_stays_fp16_for_a_reader_or_writer_that_needs_it) {
    assert_string_equal(convolutions_of(READS(1) READS(2) READS(3) "groups=32\n" READS(4) READS(5)),
                        "h>2 2>h h>h h>5 5>h");
    assert_string_equal(convolutions_of(READS(1) READS(2) "precision=fp16\n" READS(3)),
                        "h>h h>3 3>h");
    assert_string_equal(convolutions_of(READS(1) "[upsample]\nscale=2\n" READS(2)), "h>h h>h");
    assert_string_equal(convolutions_of("[conv]\nfilters=40\n" READS(2) READS(3)), "h>h h>3 3>h");
}

TEST(a_residual_is_int8_only_with_a_range_and_an_int8_output) {
    assert_string_equal(convolutions_of(READS(1) READS(2) "[shortcut]\nfrom=0\n" READS(3)),
                        "h>2 2+2>3 3>h");
    assert_string_equal(convolutions_of(READS(1) READS(2) "[shortcut]\nfrom=0\n"), "h>h h+h>h");
    // Only the second half is read by a convolution, whose range need not hold the first.
    assert_string_equal(convolutions_of("[conv]\nfilters=64\n" ROUTE("0[0:32]") ROUTE("0[32:64]")
                                            READS(2) "[shortcut]\nfrom=1\n" READS(3)),
                        "h>h h+h>h h>h");
}

TEST(sums_ahead_of_upsampling_stay_fp16) {
    assert_string_equal(
        convolutions_of(READS(1) READS(2) "stride=2\n[upsample]\n" ROUTE("2,0") READS(3) READS(4)),
        "h>3 3>3 3>h 3+h>4 4>h");
}

TEST(a_layer_that_asks_for_int8_alone_is_told_what_it_needs) {
    Network *network = network_from_text(cfg_text((Shape){32, 8, 8}, READS(1) "precision=int8\n"));
    Target gpu = int8_gpu();
    graph_free(compiled_graph(network, &gpu, (CompileOptions){0}));
    CHECK_CONTAINS(messages(), "precision=int8 needs --precision int8; using fp16");
    network_free(network);
}
