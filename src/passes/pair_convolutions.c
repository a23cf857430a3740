// A 1x1 convolution mostly waits for memory. In the kernel before it, its input is in registers.
// Whether that is quicker is for the autotuner to say, so memory is planned to allow both.
#include "base/alloc.h"
#include "ops/convolutional.h"
#include "passes/passes.h"

static bool is_fp16_convolution(const Graph *graph, const Node *node) {
    return node->op == &fused_convolution_op && node->precision == PRECISION_FP16 &&
           graph->storages[node->outputs[0].storage].type == VALUE_FP16 &&
           ((const FusedConvolution *)node->settings)->window.groups == 1;
}

// One tile of a kernel holds these widths whole.
static bool can_pair(const Graph *graph, const Node *first, const Node *second) {
    return is_fp16_convolution(graph, first) && is_fp16_convolution(graph, second) &&
           first->output_count == 1 &&
           (first->outputs->channels == 64 || first->outputs->channels == 128) &&
           same_tensor(first->outputs[0], second->inputs[CONVOLUTION_INPUT]) &&
           window_is_pointwise(&((const FusedConvolution *)second->settings)->window) &&
           !has_residual(second);
}

void graph_pair_convolutions(Graph *graph) {
    int *readers = NEW_ARRAY(int, graph->storage_count);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; i < node->input_count; i++)
            readers[node->inputs[i].storage]++;
    // The stem and the convolution after it have a kernel of their own.
    bool has_stem = graph->node_count > 0 && graph->nodes[0].op == &fused_convolution_op;
    for (int i = has_stem ? 2 : 0; i + 1 < graph->node_count; i++) {
        Node *first = &graph->nodes[i];
        if (!can_pair(graph, first, first + 1))
            continue;
        int between = first->outputs->storage;
        first->may_run_next = true;
        first->feeds_only_next =
            readers[between] == 1 && graph->storages[between].kind == STORAGE_TRANSIENT;
        i++;
    }
    free(readers);
}
